"""Read the call of a Function inside an expression. It stays a call here."""

from ..algebra.edges import ZERO
from ..calls import CallEntry
from ..definition import is_complex
from ..errors import InputValueError
from ..structured.arrays import DATA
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
                t.require_array(operand, len(argument.shape), f"The call's {argument.name}")
                edges.append(DATA.of(graph, operand))
        # The operands of the variables come first, and then the data arrays.
        t.calls[call] = 1, graph.node(CALL.name, tuple(edges), call.callee, False)
    place = call.callee.places.get((node.result, node.entry))
    return ZERO if place is None else PICK.of(graph, t.calls[call], place)
