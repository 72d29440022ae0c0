"""Build the two kinds of kernel from a program.

point(arguments, results, unused) -> status    each port is a pointer to packed doubles
batch(frame, start, stop) -> status            a point in each lane; at least one full vector
"""

from .batch import batch_kernel
from .point import point_kernel

__all__ = ["batch_kernel", "point_kernel"]
