"""The LLVM back end: kernels for one point and for a batch. `abi` says how they are called."""

from .batch import batch_kernel
from .point import point_kernel

__all__ = ["batch_kernel", "point_kernel"]
