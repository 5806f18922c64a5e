"""Pretrained weights from a hub or a file, loaded as tensors only."""

import pickle
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from huggingface_hub import constants, get_session, hf_hub_download, hf_hub_url, try_to_load_from_cache
from torch import Tensor, nn

from livestock_vision.errors import FileError, InputError
from livestock_vision.files import check_size, parsing

WEIGHTS_FILE = "weights.safetensors"
MAX_FILE_MB = 8192
_CONNECT_SECONDS = 10
_LEAST_SHARE = 0.8


def fetch(repository: str, filename: str) -> Path:
    """A file from the Hugging Face hub. Once it is in the cache, no connection is made."""
    if isinstance(cached := try_to_load_from_cache(repository, filename), str):
        return Path(cached)
    url = hf_hub_url(repository, filename)
    try:
        if not constants.HF_HUB_OFFLINE:
            # The download retries for a long time when there is no network; this fails at once.
            get_session().head(url, timeout=_CONNECT_SECONDS)
        return Path(hf_hub_download(repository, filename))
    except Exception as error:
        raise InputError(
            f"The pretrained weights are not in the cache and could not be fetched ({type(error).__name__}). "
            f"Download {url} and set model.pretrained to that file, or set model.pretrained=false "
            "to start from random weights, which needs far more data and time."
        ) from error


def read_weights(path: Path) -> dict[str, Tensor]:
    """Tensors by name, from a run folder, a safetensors file, or a PyTorch or ultralytics checkpoint."""
    if path.is_dir():
        path = (path / "model" if (path / "model").is_dir() else path) / WEIGHTS_FILE
    check_size(path, MAX_FILE_MB)
    with parsing(path, "weights", Exception):
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        # ultralytics pickles whole modules. Each class that the file names is replaced by an inert stand-in.
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        stand_ins: list[Any] = [(type("StandIn", (_StandIn,), {}), name) for name in named]
        try:
            with torch.serialization.safe_globals(stand_ins):
                content = torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise FileError(path, "holds more than weights, so it was not loaded") from None
        if isinstance(content, Mapping):
            content = next((content[key] for key in ("ema", "model", "state_dict") if content.get(key)), content)
        return dict(_tensors(content))


class _StandIn:
    def __init__(self, *args: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        if isinstance(state, dict):
            self.__dict__.update(state)


def _tensors(node: object, name: str = "") -> Iterator[tuple[str, Tensor]]:
    if isinstance(node, Tensor):
        yield name, node.detach()
    elif isinstance(node, _StandIn):
        for part in ("_parameters", "_buffers", "_modules"):
            yield from _tensors(vars(node).get(part), name)
    elif isinstance(node, Mapping):
        for key, child in node.items():
            yield from _tensors(child, f"{name}.{key}" if name else key)


def load_matching(candidates: list[nn.Module], path: Path, adapt: Callable[[Any], Mapping[str, Tensor]] = dict) -> None:
    """Load a file into the first of `candidates` (a network, then its parts) that it fits.

    A few tensors may differ in shape, as a head's do when the classes change; they keep their new values.
    """
    weights = adapt(read_weights(path))
    for module in candidates:
        own = {name: value for name, value in module.state_dict().items() if value.is_floating_point()}
        fitting = {name: weights[name] for name in own if name in weights and weights[name].shape == own[name].shape}
        if len(fitting) >= min(_LEAST_SHARE * len(own), max(len(own) - 2, 1)):
            module.load_state_dict(fitting, strict=False)
            return
    raise FileError(path, "holds weights for another network; set model.name to the one they came from")
