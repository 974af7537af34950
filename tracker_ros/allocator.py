"""Make the C allocator suit a stream of large frames."""

import ctypes
import os
import platform

KEPT_BYTES = 1 << 30
_THRESHOLDS = {"MALLOC_TRIM_THRESHOLD_": -1, "MALLOC_MMAP_THRESHOLD_": -3}  # the variable, and its number in malloc.h


def reuse_freed_memory() -> None:
    """Keep glibc from mapping and unmapping every frame, which costs more than copying it. A user's setting stays."""
    for variable, parameter in _THRESHOLDS.items():
        if platform.libc_ver()[0] == "glibc" and variable not in os.environ:
            ctypes.CDLL(None).mallopt(parameter, KEPT_BYTES)
