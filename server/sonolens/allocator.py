"""Have glibc keep a frame's freed buffers for the next frame."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
KEPT_BYTES = 32 << 20


def keep_freed_buffers() -> None:
    """By default each goes back to the system and is faulted in anew, which can cost as much as decoding.

    It affects the whole process, so only our own commands call it.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, KEPT_BYTES)
        libc.mallopt(M_TRIM_THRESHOLD, 2 * KEPT_BYTES)
