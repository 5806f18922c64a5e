"""Precision, memory format and loader workers for the device in use."""

import multiprocessing

import torch
from lightning.pytorch.accelerators import CUDAAccelerator, MPSAccelerator
from lightning.pytorch.utilities import suggested_max_num_workers

_MOST_WORKERS = 8


def device_type(accelerator: object) -> str:
    """What Lightning's `accelerator` setting comes to on this machine."""
    if accelerator not in ("auto", "gpu"):
        return str(accelerator)
    if MPSAccelerator.is_available():
        return "mps"
    return "cuda" if CUDAAccelerator.is_available() or accelerator == "gpu" else "cpu"


def best_precision(device: str) -> str:
    """bfloat16 only where the hardware has it: emulated, it is several times slower than float32."""
    if device == "cuda" and torch.cuda.is_available():
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return "bf16-mixed" if device == "cpu" and native and torch.backends.mkldnn.is_available() else "32-true"


def memory_format(device: str) -> torch.memory_format:
    """Channels last speeds convolutions up on CPU and CUDA. Apple's GPUs keep PyTorch's default layout."""
    return torch.contiguous_format if device == "mps" else torch.channels_last


def best_workers(device: str) -> int:
    """On a CPU the network already uses every core, and workers would only take them from it.

    Where workers do not start by forking, each would run a script without a `__main__` guard again.
    """
    forks = multiprocessing.get_all_start_methods()[0] == "fork"
    return 0 if device == "cpu" or not forks else min(_MOST_WORKERS, suggested_max_num_workers(1))
