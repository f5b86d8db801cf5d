"""Gives unused memory back, so that a node that runs for days stays the same size."""

import ctypes
import gc
import platform
import sys

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def trim_heap() -> None:
    """glibc keeps freed frame buffers in each thread's heap, which would stay at the size of its worst moment."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def release_network() -> None:
    """Once nothing refers to the detector. A runtime and its cache refer to each other, so it needs a collection."""
    gc.collect()
    if torch := sys.modules.get("torch"):  # an exported file runs without it
        torch.cuda.empty_cache()
    trim_heap()
