"""Read the call of a Function inside an expression. It stays a call here."""

import sympy

from ..algebra.edges import ZERO
from ..calls import CallEntry
from ..definition import is_complex
from ..errors import InputValueError
from ..structured.calls import CALL
from ..structured.parts import PICK
from .translate import Reading, Translator, reads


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
    place = call.callee.places.get((node.result, node.entry))
    return ZERO if place is None else PICK.of(graph, t.calls[call], place)
