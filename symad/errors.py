"""The errors that symad raises on purpose. Each is also the fitting built-in."""

from importlib.util import find_spec


class SymadError(Exception):
    """The base of every error that symad raises on purpose.

    >>> import sympy, symad
    >>> try:
    ...     symad.Function([], sympy.Symbol("x"))
    ... except symad.SymadError as error:
    ...     print(isinstance(error, ValueError))
    True
    """


class InputTypeError(SymadError, TypeError):
    """An input is the wrong kind of thing."""


class InputValueError(SymadError, ValueError):
    """An input is the right kind of thing, with a wrong value, shape or size."""


class OutOfRangeError(SymadError, IndexError):
    """An index lies outside its data array."""


class UnsupportedError(SymadError, NotImplementedError):
    """symad cannot evaluate or differentiate this."""


class CheckError(SymadError, ValueError):
    """The native kernel and the dual numbers disagree. The message names the worst entry.

    >>> import symad
    >>> issubclass(symad.CheckError, symad.SymadError)
    True
    """


def require_scipy(what: str) -> None:
    if find_spec("scipy") is None:
        raise UnsupportedError(f"{what} needs SciPy. Install it with `pip install scipy`.")
