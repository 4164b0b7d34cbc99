"""How this process hands memory back to the system."""

import ctypes
import platform

_MALLOC_OPTIONS = {-1: 2**26, -3: 2**25}  # M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, as high as glibc itself goes.


def keep_freed_memory() -> None:
    """Stop glibc from handing back each batch's memory and faulting it in again, as it does most of all under Dask."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, size)
