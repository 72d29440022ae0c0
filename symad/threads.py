"""How many threads a call may use."""

from numbers import Integral

from .codegen.runtime import pool
from .errors import InputTypeError, InputValueError
from .trees import describe


def set_num_threads(count: int | None) -> int:
    """Set the most threads that a batch or a sum may use, and return the number before.

    None restores the default: every core that the process may use, or `OMP_NUM_THREADS` if that
    is fewer. Results do not depend on it.

    >>> import symad
    >>> before = symad.set_num_threads(1)
    >>> symad.set_num_threads(before)
    1
    """
    if count is None:
        return pool.set_threads(pool.available_threads())
    if not isinstance(count, Integral) or count < 1:
        error = InputValueError if isinstance(count, Integral) else InputTypeError
        raise error(f"The number of threads is a whole number from 1 up, not {describe(count)}.")
    return pool.set_threads(int(count))
