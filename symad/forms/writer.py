"""Write nodes as evaluated SymPy expressions, in full or as steps."""

from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import sympy

from ..algebra.edges import CONDITIONS, ZERO, Edge, Node, negate
from ..algebra.form_graph import to_sympy
from ..algebra.op import OPS
from ..algebra.structure import NOTHING, STRUCTURED, scope_of
from ..codegen.progress import track
from ..constructs.arrays import Array
from ..definition import Shape
from ..inputs import asking_sympy
from ..structured import unevaluated
from ..structured.indices import INDEX
from ..trees import is_enclosed
from .measure import count_uses, depth_first

# A step is named once it is this deep, as SymPy recurses on depth.
_MOST_DEPTH = 12
# What depends on a sum's index stays inside the Sum, unless it is repeated and larger than this.
_MOST_INSIDE_SUM = 200
# SymPy compares each two operands of a Max, and each two conditions of a Piecewise.
_MOST_EVALUATED = 6
_RELATIONS = {"less": sympy.Lt, "less_equal": sympy.Le, "equal": sympy.Eq}
# SymPy would split these into re and im of symbols that it does not know to be real.
_UNEVALUATED = frozenset({"re", "im", "arg", "conjugate"})
ELLIPSIS = sympy.Symbol("...")


def unused_names(taken: set[str], stems: str) -> Iterator[str]:
    numbered = (f"{stems[0]}{k}" for k in count(1))
    return (name for names in (stems, numbered) for name in names if name not in taken)


class Writer:
    """With `most_operands`, longer sums and products are cut short: that is for display only."""

    def __init__(
        self,
        nodes: Sequence[Node],
        edges: Sequence[Edge],
        shapes: Mapping[sympy.IndexedBase, Shape],
        index_names: Mapping[int, sympy.Basic],
        taken: set[str],
        most_operands: int | None = None,
    ) -> None:
        self.nodes, self.edges, self.shapes, self.index_names = nodes, edges, shapes, index_names
        self.most_operands = most_operands
        self.order = depth_first(nodes, edges)
        variables = [nodes[n][2] for n in self.order if nodes[n][0] == "variable"]
        self.taken = taken | {str(variable) for variable in variables}
        # Each node is `sign * expression`, and a product also keeps its factors.
        self._written: dict[int, tuple[int, Any]] = {0: (1, sympy.S.One)}
        self._factors: dict[int, list[tuple[sympy.Expr, Any]]] = {}
        self._owners: dict[str, object] = {}
        self._branching: set[int] = set()
        self._turned: Container[int] | None = None
        for number in self.order:
            op, args, _ = nodes[number]
            if op in ("select", "max", "min") or any(n in self._branching for _, n in args):
                self._branching.add(number)

    def in_full(self, turned: Container[int] = ()) -> list[sympy.Expr]:
        """The sums and selects in `turned` are written negated, as `b - a` for `a - b`."""
        self._turned = turned
        for number in track(self.order, "writing the closed form", least=2000):
            self._write(number)
        return self.results()

    def results(self) -> list[sympy.Expr]:
        return [self.edge(edge) for edge in self.edges]

    def assignments(self) -> Iterator[tuple[sympy.Basic, sympy.Basic]]:
        """Write the nodes, and yield those that get a name. `results` may be called afterwards."""
        nodes, uses = self.nodes, count_uses(self.nodes, self.order, self.edges)
        stem = next(
            stem
            for stem in ("x", "t", "u", *("tmp" + "_" * k for k in range(len(self.taken) + 1)))
            if not any(name.startswith(stem) and name[len(stem) :].isdigit() for name in self.taken)
        )
        names = (f"{stem}{k}" for k in count())
        forced = {n for number in self.order for n in self._must_name(number)}
        depths, sizes, indices = {0: 0}, {0: 0}, {0: NOTHING}
        for number in track(self.order, "writing the steps", least=2000):
            self._write(number)
            op, args, _ = nodes[number]
            depths[number] = 1 + max((depths[n] for _, n in args), default=0)
            sizes[number] = 1 + sum(sizes[n] for _, n in args)
            indices[number] = scope_of(nodes[number], number, indices)
            sign, value = self._written[number]
            if (
                (op in STRUCTURED and STRUCTURED[op].is_written_in_place)
                or (value.is_Atom and not is_enclosed(value))
                or not args
            ):
                continue
            if indices[number]:
                is_named = depths[number] > 8 * _MOST_DEPTH or (
                    uses[number] > 1 and sizes[number] > _MOST_INSIDE_SUM
                )
            else:
                is_named = number in forced or uses[number] > 1 or depths[number] > _MOST_DEPTH
                is_named |= isinstance(value, Array) and all(n != number for _, n in self.edges)
            if is_named and op not in CONDITIONS:
                name = next(names)
                symbol = _named_like(value, name)
                self._written[number], depths[number], sizes[number] = (sign, symbol), 0, 1
                self._factors.pop(number, None)
                yield symbol, value

    def _must_name(self, number: int) -> Iterator[int]:
        """Yield the operands that SymPy would multiply out, or slowly look into."""
        op, args, data = self.nodes[number]
        if op == "mul" and set(data) == {1}:
            others = [n for _, n in args if not isinstance(self.nodes[n][2], sympy.Number)]
            if len(others) == 1 and self.nodes[others[0]][0] == "add":
                yield others[0]
        if op in _RELATIONS or op in ("max", "min"):
            yield from (n for _, n in args if n in self._branching)

    def signed(self, number: int) -> tuple[int, Any]:
        """Return a node that has been written, as a sign and an expression."""
        return self._written[number]

    def edge(self, edge: Edge, *, is_term: bool = False) -> Any:
        sign, value = self._written[edge[1]]
        c = sign * edge[0]
        if c < 0 and not is_term and self._turned is None:
            # A person writes (1 - x)*y, not -(x - 1)*y.
            factors = self._factors.get(edge[1], [])
            for k, (base, exponent) in enumerate(factors):
                if base.is_Add and exponent % 2 == 1 and any(map(_is_negative, base.args)):
                    others = [*factors[:k], (-base, exponent), *factors[k + 1 :]]
                    return sympy.Mul(to_sympy(-c), _product(others))
        is_choice = isinstance(value, sympy.Piecewise) and self.nodes[edge[1]][0] == "select"
        if (
            c != 1
            and is_choice
            and (self.nodes[edge[1]][1][2] == ZERO or (c == -1 and not is_term))
        ):
            pairs = [(to_sympy(c) * piece, holds) for piece, holds in value.args]
            return unevaluated.piecewise(pairs)
        return value if c == 1 else sympy.Mul(to_sympy(c), value)

    def condition(self, edge: Edge) -> Any:
        holds = self._written[edge[1]][1] if edge[1] else sympy.true
        return holds if edge[0] > 0 else sympy.Not(holds)

    def _write(self, number: int) -> None:
        op, args, data = self.nodes[number]
        is_cut = op in ("add", "mul") and len(args) > (self.most_operands or len(args))
        args = args[: self.most_operands] if is_cut else args
        sign = 1
        if number in (self._turned or ()):
            kept = int(op == "select")  # its condition
            sign, args = -1, (*args[:kept], *map(negate, args[kept:]))
        if op == "add":
            value = sympy.Add(*(self.edge(arg, is_term=True) for arg in args), *[ELLIPSIS] * is_cut)
        elif op == "mul":
            factors = self._factors[number] = [(ELLIPSIS, 1)] * is_cut
            for (c, n), exponent in zip(args, data, strict=False):
                own = self._written[n][0] * c
                if exponent == int(exponent) and own == -1:
                    sign, c = -sign if exponent % 2 else sign, -c
                is_merged = exponent == 1 and self._written[n][0] * c == 1 and n in self._factors
                factors += self._factors[n] if is_merged else [(self.edge((c, n)), exponent)]
            value = _product(factors)
        else:
            with asking_sympy("a closed form", op):
                value = self._other(number, op, args, data)
        # SymPy has its own view of where an odd function's sign belongs.
        if op in OPS and _is_negative(value):
            sign, value = -sign, -value
        self._written[number] = sign, value

    def _other(self, number: int, op: str, args: Sequence[Edge], data: Any) -> Any:
        if op in ("variable", "constant"):
            return data
        if op in STRUCTURED:
            return STRUCTURED[op].write(self, number)
        if op == "and":
            return sympy.And(*map(self.condition, args))
        if op == "select":
            return self._piecewise(*args)
        if op in _RELATIONS and all(c * self._written[n][0] < 0 for c, n in args if n):
            args = [negate(arg) for arg in (args if op == "equal" else args[::-1])]
        values = [self.edge(arg) for arg in args]
        if op in _RELATIONS:
            relation = _RELATIONS[op](*values, evaluate=False)
            return relation.reversed if values[0].is_number else relation
        if op == "opaque":
            slots, template = data
            return template.subs(dict(zip(slots, values, strict=True)), simultaneous=len(slots) > 1)
        if op == "re" and data:
            return values[0]
        function = OPS[op].sympy
        is_slow = op in ("max", "min") and len(values) > _MOST_EVALUATED
        if is_slow or (op in _UNEVALUATED and not values[0].is_Symbol):
            return function(*values, evaluate=False)
        value = function(*values)
        if (
            op in ("abs", "sign")
            and value.func is not function
            and value.has(sympy.re, sympy.im, sympy.conjugate)
        ):
            return function(*values, evaluate=False)
        return value

    def index_symbol(self, level: int) -> sympy.Basic:
        own = self.index_names.get(level)
        if own is None or (str(own) in self.taken and not self._may_reuse(own, level)):
            own = sympy.Symbol(next(unused_names(self.taken, "ijklm")), integer=True)
        self.taken.add(str(own))
        return own

    def bound_symbol(self, symbol: sympy.Symbol, owner: object) -> sympy.Symbol:
        """Return a symbol for a bound value. Only values of one owner may share a name."""
        while symbol.name in self.taken and self._owners.get(symbol.name) != owner:
            symbol = sympy.Symbol(f"{symbol.name}_", **symbol.assumptions0)
        self.taken.add(symbol.name)
        self._owners[symbol.name] = owner
        return symbol

    def _may_reuse(self, symbol: sympy.Basic, level: int) -> bool:
        """Sums of one level never nest, so they can all keep the user's name for their index."""
        owners = [n for n in self.order if n in self._written and self._written[n][1] == symbol]
        return bool(owners) and all(self.nodes[n][0::2] == (INDEX.name, level) for n in owners)

    def _piecewise(self, condition: Edge, then: Edge, otherwise: Edge) -> sympy.Expr:
        op, sides, _ = self.nodes[condition[1]]
        if condition[0] > 0 and op == "equal" and otherwise == ZERO and self.edge(then) == 1:
            return sympy.KroneckerDelta(*map(self.edge, sides))
        if condition[0] < 0:
            condition, then, otherwise = (1, condition[1]), otherwise, then
        pairs, rest = [(self.edge(then), self.condition(condition))], self.edge(otherwise)
        scale, inner = rest.as_coeff_Mul()
        if isinstance(inner, sympy.Piecewise):
            pairs += inner.args if scale == 1 else [(scale * e, holds) for e, holds in inner.args]
        elif rest is not sympy.nan:
            pairs.append((rest, sympy.true))
        if len(pairs) > _MOST_EVALUATED or any(n in self._branching for _, n in (condition, then)):
            return unevaluated.piecewise(pairs)
        return sympy.Piecewise(*pairs)


def _named_like(value: Any, name: str) -> sympy.Basic:
    if isinstance(value, Array):
        return sympy.IndexedBase(name, shape=value.shape or None)
    return sympy.MatrixSymbol(name, *value.shape) if value.is_Matrix else sympy.Symbol(name)


def _is_negative(value: sympy.Expr) -> bool:
    return bool(value.as_coeff_Mul()[0].is_negative)


def _product(factors: Sequence[tuple[sympy.Expr, Any]]) -> sympy.Expr:
    def power(base: sympy.Expr, exponent: Any) -> sympy.Expr:
        # SymPy would work out every digit of a number to a huge power.
        is_huge = abs(exponent) > 1000 and abs(base.as_coeff_Mul()[0]) != 1
        return (sympy.UnevaluatedExpr(base) if is_huge else base) ** to_sympy(exponent)

    return sympy.Mul(*(base if e == 1 else power(base, e) for base, e in factors))
