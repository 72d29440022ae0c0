"""Read the call of a Function inside an expression."""

from ..algebra.graph import ZERO
from ..composition import CallResult
from ..definition import is_complex
from ..errors import InputValueError
from .translate import Reading, Translator, reads


@reads(CallResult)
def _call(t: Translator, node: CallResult) -> Reading:
    """Copy the callee's graph in, with its variables replaced by the operands."""
    graph, call = t.graph, node.call
    if call not in t.calls:
        source, results, _ = call.function.plain if graph.is_plain else call.function.built
        graph.callees[call.function] = None
        bindings, arrays = {}, {}
        for argument, operand in zip(call.definition.arguments, call.operands, strict=True):
            if argument.array is not None:
                if operand not in t.shapes and not t.is_open:
                    raise InputValueError(f"The data array {operand} is not an argument. Add it.")
                arrays[argument.array] = operand
                continue
            edges = yield from t.numbers(operand)
            for variable, edge in zip(argument.variables, edges, strict=True):
                if edge[1] in graph.complex and not is_complex(variable):
                    raise InputValueError(
                        f"A Function is called with a complex expression for its real {variable}. "
                        f"Declare it as Symbol({str(variable)!r}, complex=True)."
                    )
                # A real operand of a complex variable must still take the complex branches.
                if is_complex(variable) and edge[1] not in graph.complex and not graph.is_plain:
                    edge = (1, graph.node("complex", (edge,), None, True))
                if number := source.numbers.get(("variable", (), variable)):
                    bindings[number] = edge
        copied = iter(
            graph.copy_from(source, [e for r in results for e in r.edges()], bindings, arrays)
        )
        t.calls[call] = [result.with_edges(copied).entries for result in results]
    return graph.seal(t.calls[call][node.result].get(node.entry, ZERO))
