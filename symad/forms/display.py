"""A Function as text or LaTeX: short and quick, however large it is."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np
import sympy
from sympy.printing.latex import LatexPrinter, greek_letters_set, other_symbols

from ..building.built import Built
from ..building.results import EntryResult
from ..constructs.naming import with_named_roots
from ..definition import Argument, Definition, Model, ancestry
from ..errors import SymadError
from ..reading.source import source_of
from ..structured.calls import CALL, expanded_size
from ..structured.loops import LOOP
from .candidates import CLOSED, Form
from .functions import Forms
from .printing import PlusFirst, TextPrinter
from .writer import ELLIPSIS

_MOST_NODES = 6000  # beyond this, only a summary is shown
_MOST_SIMPLIFIED = 400
_MOST_OPERATIONS, _MOST_CHARACTERS = 150, 1500
_MOST_STEPS, _MOST_RESULTS, _MOST_OPERANDS, _MOST_COLUMNS = 24, 12, 6, 200

_COMMANDS = {*greek_letters_set, *(letter.title() for letter in greek_letters_set), *other_symbols}
_COMMANDS |= {"varepsilon", "vartheta", "varphi", "varrho", "prime", "infty", "mathrm", "mathbf"}
_COMMANDS |= {"mathcal", "text", "hat", "bar", "dot", "ddot", "tilde", "vec", "boldsymbol"}


def _is_notation(name: str) -> bool:
    """Return whether a name is harmless as LaTeX, as `\\theta_{1}` is."""
    rest = re.sub(r"\\([A-Za-z]+)", lambda m: "" if m[1] in _COMMANDS else "\\", name)
    while (shorter := re.sub(r"\{([^{}]*)\}", r"\1", rest)) != rest:
        rest = shorter
    return bool(re.fullmatch(r"[\w^',.+*()\[\] -]*", rest))


class _Printer(PlusFirst, LatexPrinter):
    """Shows any other name as the text that it is."""

    def _deal_with_super_sub(self, string: str, style: str = "plain") -> str:
        return (
            super()._deal_with_super_sub(string, style)
            if _is_notation(string)
            else _as_text(string)
        )

    def _hprint_Function(self, func: str) -> str:
        return super()._hprint_Function(func) if _is_notation(func) else _as_text(func)

    def _print_Symbol(self, expr: sympy.Symbol, style: str = "plain") -> str:
        return (
            r"\ldots" if expr.name == ELLIPSIS.name else self._deal_with_super_sub(expr.name, style)
        )


def _as_text(name: str) -> str:
    def escape(character: re.Match) -> str:
        return rf'\char"{ord(character[0]):02X}{{}}'

    return rf"\mathtt{{{re.sub(r'[^A-Za-z0-9]', escape, name)}}}"


def _latex(expr: Any) -> str:
    """Return LaTeX in which a symbol's name cannot run a command or close the formula."""
    return _Printer().doprint(expr)


def _shortened(items: Sequence[Any], most: int) -> list[Any]:
    return [*items[:most], ELLIPSIS] if len(items) > most else list(items)


def _as_written(argument: Argument) -> Any:
    if argument.array is None and argument.matrix is None and argument.shape:
        return _shortened(argument.variables, 4)
    return argument.as_given()


def _lines(
    definition: Definition, built: Built, write: Callable[[Any], str]
) -> tuple[list[tuple[str, str]], str]:
    try:
        return _equations(definition, built, write)
    except SymadError:  # A debugger or a traceback must still be able to show it.
        return [("f(...)", write(ELLIPSIS))], "it has no closed form"


def _equations(
    definition: Definition, built: Built, write: Callable[[Any], str]
) -> tuple[list[tuple[str, str]], str]:
    """Return equations as (left, right), and a remark on what they leave out."""
    results, forms = built.results, Forms(definition, built.results)
    shown = _shortened([_as_written(argument) for argument in definition.arguments], 8)
    head = f"f({', '.join(map(write, shown))})"
    if forms.entry_symbols:
        head += f"[{', '.join(map(write, forms.entry_symbols))}]"
    size = expanded_size(built.graph, [edge for result in results for edge in result.edges()])
    shapes = ", ".join(str(result.shape) for result in results[:8])
    summary = f"{size:,} nodes; shape {shapes}; steps has it all"
    # A call that was kept, or made a loop, would be written out in full.
    models = (own for own in ancestry(definition) if isinstance(own, Model))
    has_calls = any(CALL.name in source_of(model).graph.ops for model in models)
    if size > _MOST_NODES or (has_calls and not built.graph.ops.isdisjoint({CALL.name, LOOP.name})):
        return [(head, write(ELLIPSIS))], summary
    entries = sum(math.prod(r.shape) if isinstance(r, EntryResult) else 1 for r in results)
    if size <= _MOST_SIMPLIFIED and entries <= _MOST_OPERATIONS:
        expr = forms.expression(_MOST_OPERATIONS)
        if expr is not None and len(text := write(expr)) <= _MOST_CHARACTERS:
            roots, (named,) = with_named_roots([], [sympy.sympify(expr)], definition.arguments)
            lines = [(write(name), write(root)) for name, root in roots]
            return [*lines, (head, write(named) if roots else text)], ""
    graph, edges = forms.derive(CLOSED, None)
    writer = forms.writer(Form(graph.nodes, edges[:_MOST_RESULTS], graph), _MOST_OPERANDS)
    lines = [
        (write(name), write(value)) for name, value in islice(writer.assignments(), _MOST_STEPS + 1)
    ]
    if len(lines) > _MOST_STEPS:
        return [*lines[:-1], (head, write(ELLIPSIS))], summary
    places = ((k, r, i) for k, r in enumerate(results) for i in forms.positions[k])
    for (k, result, i), value in zip(places, writer.results(), strict=False):
        index = [k] * definition.is_tuple + (
            list(map(int, np.unravel_index(i, result.shape)))
            if isinstance(result, EntryResult)
            else []
        )
        lines.append((head + str(index) * bool(index), write(value)))
    return lines or [(head, "0")], summary


def _text(expr: Any) -> str:
    try:
        return TextPrinter().doprint(expr)
    except ValueError:  # Python refuses to print an integer of thousands of digits
        return str(expr.evalf())


def as_text(definition: Definition, built: Built) -> str:
    lines, remark = _lines(definition, built, _text)
    texts = [f"{left} = {right}" for left, right in lines]
    if remark:
        texts = [t if len(t) <= _MOST_COLUMNS else t[: _MOST_COLUMNS - 3] + "..." for t in texts]
    return "\n".join(texts + [f"({remark})"] * bool(remark))


def as_latex(definition: Definition, built: Built) -> str:
    lines, remark = _lines(definition, built, _latex)
    most = 2 * _MOST_COLUMNS if remark else _MOST_CHARACTERS
    rows = [
        rf"{left} &= {right}" if len(right) <= most else rf"{left} &= \ldots"
        for left, right in lines
    ]
    rows += [rf"& \text{{({remark})}}"] * bool(remark)
    return r"$\displaystyle \begin{aligned}" + r" \\ ".join(rows) + r"\end{aligned}$"
