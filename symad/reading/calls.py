"""Read the call of a Function inside an expression. It stays a call here."""

from collections.abc import Sequence

import sympy

from ..algebra.edges import TRUE, ZERO, Edge, negate
from ..calls import CallEntry
from ..definition import Argument, is_complex
from ..errors import InputValueError
from ..lowering.bounds import Cause
from ..structured.accumulations import ACCUMULATION, indices_over
from ..structured.arrays import LOAD
from ..structured.calls import CALL
from ..structured.data import LENGTH
from ..structured.indices import MOST
from ..structured.parts import PICK
from ..structured.ranges import linear
from ..structured.slopes import REQUIRE
from .data import length_edges
from .translate import Reading, Translator, reads

_DISAGREEMENT = Cause(
    1, InputValueError, "the lengths in a call of a Function disagree with its declared shapes"
)


@reads(CallEntry)
def _call(t: Translator, node: CallEntry) -> Reading:
    graph, call = t.graph, node.call
    if call not in t.calls:
        arguments = call.callee.definition.arguments
        numbers = [e for operand in call.operands if type(operand) is tuple for e in operand]
        edges = yield from t.numbers(numbers)
        if graph.complex:
            variables = (variable for argument in arguments for variable in argument.variables)
            for variable, edge in zip(variables, edges, strict=True):
                if edge[1] in graph.complex and not is_complex(variable):
                    raise InputValueError(
                        f"A Function is called with a complex expression for its real {variable}. "
                        f"Declare it as Symbol({str(variable)!r}, complex=True)."
                    )
        for argument, operand in (
            zip(arguments, call.operands, strict=True)
            if len(numbers) < len(call.expressions)
            else ()
        ):
            if argument.array is not None:
                what = f"The call's {argument.name}"
                if isinstance(operand, sympy.IndexedBase) and operand not in t.named:
                    t.require_array(operand, len(argument.shape), what)
                (given,) = yield [operand]
                if given.rank != len(argument.shape):
                    raise InputValueError(
                        f"{what} has {len(argument.shape)} axes, not {given.rank}."
                    )
                edges.append(given.whole())
                if edges[-1][1] in graph.complex and not is_complex(argument.array):
                    raise InputValueError(f"{what} is real, and cannot take a complex array.")
        # The operands of the variables come first, and then the data arrays.
        t.calls[call] = 1, graph.node(CALL.name, tuple(edges), call.callee, False)
        t.agreements[call] = _agreement(t, arguments, edges[len(numbers) :])
    place = call.callee.places.get((node.result, node.entry))
    if place is None:
        return ZERO
    part, agreement = PICK.of(graph, t.calls[call], place), t.agreements[call]
    shape, _, entries = call.callee.outlines[node.result]
    if entries is not None or agreement == TRUE:
        return REQUIRE.of(graph, part, agreement, _DISAGREEMENT)
    lengths = [LENGTH.of(graph, part, axis) for axis in range(len(shape))]
    indices = indices_over(graph, lengths, t.level_above([part]))
    entry = REQUIRE.of(graph, LOAD.of(graph, part, indices), agreement, _DISAGREEMENT)
    return ACCUMULATION.tabulated(graph, indices, [entry])


def _agreement(t: Translator, arguments: Sequence[Argument], arrays: Sequence[Edge]) -> Edge:
    """Return whether the arrays of a call have the lengths that the callee declares."""
    if not arrays:
        return TRUE
    graph, holds = t.graph, TRUE
    given = dict(zip((a for a in arguments if a.array is not None), arrays, strict=True))
    callee = Translator(graph, None)
    callee.named = length_edges(graph, given)
    for argument, array in given.items():
        for axis, length in enumerate(argument.shape):
            own, declared = LENGTH.of(graph, array, axis), callee.read(sympy.sympify(length))
            if linear(graph, t.shapes, MOST.plain(graph, own), negate(MOST.plain(graph, declared))):
                holds = graph.both(holds, graph.compare("equal", own, declared))
    return holds
