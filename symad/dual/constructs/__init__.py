"""The witness's own formulas for the nodes in `symad.constructs`, in a file for each.

To add a construct, write a task under `@evaluates(YourClass)` and import its file below. A task is
a generator, which yields each task whose result it needs. `linear.py` is a short example.

- `yield values(node.outside, frame, scalar)` gives numbers, and `yield value(array, frame)` a Data.
- `frame.child({symbol: number})` binds the node's own symbols for what is `inside`.
- A scalar node returns a number, and an Array returns a Data, as from `Data.of_numbers`.
- A number may be a float, lanes, an mpmath number or a ball, under any depth of duals. Operators
  and `if` work on all of them, and `frame.job.number` makes a constant of the right kind.
"""

from . import equations, integrals, linear, odes, recurrences, tables  # noqa: F401
from .arrays import elements_of

__all__ = ["elements_of"]
