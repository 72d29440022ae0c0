"""Native code that every kernel shares, generated once in each process.

It is the entry point that Python calls, and what that supplies to kernels: workspace and threads.
"""
