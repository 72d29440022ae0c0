"""The ops that are more than a function of scalars: sums, arrays, solves, loops and calls.

Each is one class, which holds its scope, derivatives, faults, lowering and written form.
"""
