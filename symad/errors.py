"""The errors that symad raises on purpose. Each is also the fitting built-in."""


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
