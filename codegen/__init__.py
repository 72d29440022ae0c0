"""The machine: from a flat program of real instructions to running code.

This package knows nothing of SymPy or derivatives, and is the only importer of llvmlite.
"""
