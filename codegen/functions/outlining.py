"""Keep long or rarely run code out of line, so that a module holds it once."""

from collections.abc import Callable
from functools import wraps

from ..ir import DOUBLE, Value, select

# The x86 feature that holds this many doubles in a register.
_WIDE_REGISTERS = {4: "avx", 8: "avx512f"}


def outlined(body: Callable[..., Value]) -> Callable[..., Value]:
    """Make `body`, a function of doubles with a name of its own, a function of the module."""

    @wraps(body)
    def call(*operands: Value) -> Value:
        builder = operands[0].builder
        values = builder.align(*operands)
        width = values[0].width
        name = f"{body.__module__}.{body.__name__}.{width}"
        function = builder.module.functions.get(name)
        if function is None:
            function = builder.module.function(name, DOUBLE, [DOUBLE] * len(operands), width)
            # Its callers then keep their values in registers. LLVM gets that right only if the
            # result is in one wide register: it would clear upper halves, or overwrite `rax`.
            function.saves_registers = _WIDE_REGISTERS.get(width) in builder.module.features
            function.finish(body(*function.parameters))
        return builder.call(function, *values)

    return call


def except_where(
    rare: Value, usual: Value, other: Callable[..., Value], *operands: object
) -> Value:
    """Return `other(*operands)` in the `rare` lanes, and do not run it if there are none."""
    return usual.builder.branch_value(
        rare.any(), usual, lambda: select(rare, other(*operands), usual)
    )
