"""Precision, memory and loader workers for the device in use."""

import ctypes
import multiprocessing
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from lightning.pytorch.accelerators import CUDAAccelerator, MPSAccelerator
from lightning.pytorch.utilities import suggested_max_num_workers

from livestock_vision.files import MB

_MOST_WORKERS = 8
# M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_MMAP_MAX: for training, and where glibc settles by itself.
_MALLOC_OPTIONS = {-1: (2**31 - 1, 64 * MB), -3: (32 * MB, 32 * MB), -4: (0, 65_536)}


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


def best_workers(device: str, processes: int = 1) -> int:
    """On a CPU the network already uses every core, and workers would only take them from it.

    Where workers do not start by forking, each would run a script without a `__main__` guard again.
    """
    forks = multiprocessing.get_all_start_methods()[0] == "fork"
    return 0 if device == "cpu" or not forks else min(_MOST_WORKERS, suggested_max_num_workers(processes))


@contextmanager
def reusing_memory(device: str) -> Iterator[None]:
    """glibc returns each tensor of over 32 MB to the system, which clears it again for the next step. Keep them."""
    if device != "cpu" or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    try:
        for option, (training, _) in _MALLOC_OPTIONS.items():
            libc.mallopt(option, training)
        yield
    finally:
        for option, (_, usual) in _MALLOC_OPTIONS.items():
            libc.mallopt(option, usual)
        libc.malloc_trim(0)
