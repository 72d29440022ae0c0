"""Native code that every kernel shares, generated once in each process.

It is the entry point that Python calls, the pool of threads, and the interpreter that runs a
program until it is worth compiling.
"""
