"""Allocator settings for a process that makes and frees the same tensors at every step."""

import ctypes
import mmap
import platform

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3
LARGEST_BLOCK = 32 << 20
"""glibc's limit on a block that comes from the heap."""
RESERVE = 512 << 20


def tune_heap() -> None:
    """Keep freed memory, and hold it in huge pages. It does nothing without glibc.

    By default glibc hands each step's tensors back to the kernel, which must fault them in again,
    and a step's working set overflows the TLB. Only the pages that are touched take up memory.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    libc.mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK)
    libc.mallopt(M_TRIM_THRESHOLD, RESERVE)
    libc.mallopt(M_TOP_PAD, RESERVE)
    # The heap grows by the whole reserve to make room for this block.
    if block := libc.malloc(LARGEST_BLOCK // 2):
        start = ctypes.c_void_p(block - block % mmap.PAGESIZE)
        libc.madvise(start, ctypes.c_size_t(RESERVE), mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(block))
