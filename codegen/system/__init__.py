"""All that is known of the process around the kernels: the C library, CPython and NumPy."""

from .calls import address_of, capsule_address, keep_forever, libc, python

__all__ = ["address_of", "capsule_address", "keep_forever", "libc", "python"]
