"""Find the places where parts of a formula vanish together or cancel, and give each a series.

A place is a product whose zeros remove a divisor, a power whose exponent has such a divisor, or a
sum whose first terms cancel.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain, islice
from operator import or_

from ..algebra.edges import ONE, ZERO, Edge
from ..algebra.op import where
from ..algebra.patterns import factors_of
from .centres import MOST_CENTRES, limits, solutions
from .polynomials import NoSeries, common_factor
from .series import STEP_ORDER, Centre, Expansion
from .site import USUAL_ORDER, Factors, Power, Rescue, Site, any_of
from .sketch import Sketch
from .suspects import Part, Suspects
from .truncation import Truncation

_MOST_SERIES = 3
Plan = Callable[[], Rescue]
# Some factors of a product, and a series of theirs for each centre.
Group = tuple[list[Power], list[Truncation]]


class Removable:
    def __init__(self, site: Site) -> None:
        self.site, self.suspects = site, Suspects(site)
        # Sums under a product whose own series serves wherever they cancel.
        self.covered: set[int] = set()
        self._in_vain: set[tuple] = set()

    def _truncation(
        self, expansion: Expansion, edge: Edge, loss: int, has_pole: bool
    ) -> Truncation:
        """`loss` is how many orders of the step the plain formula loses digits by."""
        powers = loss if expansion.ring.squares and has_pole else loss / STEP_ORDER
        order, powers = max(self.site.order, USUAL_ORDER), max(powers, 1)
        if not has_pole:
            return Truncation(expansion, edge, 4 + 2 * order, 2 ** (-10 / powers))
        # Each derivative loses another power of the step, and takes a term off the series.
        reach = min(powers / 16 if order == 1 else (powers + order - 2) / 8, 0.75)
        return Truncation(expansion, edge, 2 + 4 * order + 2 * round(min(powers, 4)), reach)

    def _search(
        self, sketch: Sketch, centres: Iterable[Centre], attempt: Callable[[Expansion], object]
    ) -> Iterator:
        """Yield what an attempt finds at each centre. A large model repeats its shapes."""
        key = sketch.shape, attempt.__qualname__
        if key in self._in_vain:
            return
        is_in_vain = True
        for centre in dict.fromkeys(islice(centres, MOST_CENTRES)):
            try:
                found = attempt(Expansion(sketch, centre))
            except (NoSeries, ArithmeticError):
                continue
            if found:
                is_in_vain = False
                yield found
        if is_in_vain:
            self._in_vain.add(key)

    def of_product(self, number: int) -> Plan | None:
        parts = self.suspects.parts(number)
        poles, zeros = ([p for p in parts if p.is_pole == side] for side in (True, False))
        factors, groups = self.site.factors(number), []
        others = [power for power in factors.powers if all(p.power != power for p in parts)]
        while poles and zeros:
            pole = poles.pop(0)
            if not (near := [z for z in zeros if self.suspects.may_be_removed(pole, z)]):
                continue
            leaves = self.site.leaves
            bits = reduce(or_, [leaves(part.base) for part in near], leaves(pole.base))
            near += [p for p in poles + zeros if p not in near and leaves(p.base) & bits]
            if found := self._quotient([pole, *near], others):
                groups.append(found)
                others = [power for power in others if power not in found[0]]
                poles, zeros = (
                    [p for p in own if p.power not in found[0]] for own in (poles, zeros)
                )
        if not groups and (found := self._cone(factors.powers)):
            groups.append(found)
        return partial(self._product_rescue, factors, groups) if groups else None

    def _quotient(self, parts: Sequence[Part], others: Sequence[Power]) -> Group | None:
        """Return the factors that vanish with the first, and their product's series."""
        # A function of the same operand joins them, so that an even whole has no odd terms.
        beside = [p for p in others if self._has_like_operand(p[0], parts)]
        sketch = Sketch(self.site, [n for n, _ in (*(part.power for part in parts), *beside)])
        graph = sketch.graph
        edges = [graph.product([sketch.edges[n]], [e]) for (n, e), _, _ in parts]
        more = [graph.product([sketch.edges[n]], [e]) for n, e in beside]

        def is_held(part: Part, held: set[int]) -> bool:
            return part.is_pole and sketch.edges[part.power[0]][1] in held

        def attempt(expansion: Expansion) -> tuple | None:
            if (first := expansion.order(edges[0])) >= 0:
                return None
            orders = [first, *(_order(expansion, edge) for edge in edges[1:])]
            if sum(orders) < 0:
                return None
            own = [k for k, order in enumerate(orders) if order]
            # A divisor that the series has as a factor cancels in form, and not by rounding.
            firsts = (expansion.at(edges[k], orders[k]) for k in own)
            held = {n for p in firsts for n, e in common_factor(p) if e > 0}
            own += [k for k in range(len(parts)) if k not in own and is_held(parts[k], held)]
            return own, expansion, -sum(min(order, 0) for order in orders)

        roots = (_roots(sketch, edge, p.is_pole) for edge, p in zip(edges, parts, strict=True))
        found: list[Truncation] = []
        chosen: list[int] = []
        for own, expansion, loss in self._search(sketch, chain.from_iterable(roots), attempt):
            if found and (own != chosen or not _is_elsewhere(found, expansion)):
                continue
            whole = reduce(graph.mul, [*(edges[k] for k in own), *more])
            try:
                found.append(self._truncation(expansion, whole, loss, True))
            except (NoSeries, ArithmeticError):
                continue
            chosen = own
        if len(found) == 1 and all(len(p) == 1 for p in found[0].terms):
            self.covered.update(parts[k].base for k in chosen)
        return ([*(parts[k].power for k in chosen), *beside], found) if found else None

    def _cone(self, powers: Sequence[Power]) -> Group | None:
        """At a length of zero, a Matérn kernel's factors have cones that the whole has not."""
        base, own = self.suspects.shared_length(powers)
        if not own:
            return None
        sketch = Sketch(self.site, [n for n, _ in own])
        whole = sketch.graph.product([sketch.edges[n] for n, _ in own], [e for _, e in own])

        def attempt(expansion: Expansion) -> Truncation | None:
            is_flat = expansion.order(whole) == 0 and not expansion.at(whole, 1)
            return self._truncation(expansion, whole, 1, True) if is_flat else None

        centres = [Centre(sketch.edges[base][1], ZERO)] if base in sketch.edges else []
        found = next(self._search(sketch, centres, attempt), None)
        return found and (own, [found])

    def _has_like_operand(self, number: int, parts: Sequence[Part]) -> bool:
        nodes = self.site.nodes
        terms = (n for p in parts if nodes[p.base][0] == "add" for _, n in nodes[p.base][1])
        if nodes[number][0] != "exp":
            return False
        ((_, operand),) = nodes[number][1]
        return any(nodes[n][0] == "exp" and nodes[n][1][0][1] == operand for n in terms)

    def _product_rescue(self, factors: Factors, groups: Sequence[Group]) -> Rescue:
        rest, conditions, values = list(factors.powers), [], []
        for powers, truncations in groups:
            rescues = [truncation.rescue() for truncation in truncations]
            conditions += [rescue.condition for rescue in rescues]
            if len(groups) > 1:
                value = self.site.product(Factors([], [], []), powers)
            else:
                value = rescues.pop().value
            for rescue in rescues:
                value = where(*rescue, value)
            values.append(value)
            for power in powers:
                rest.remove(power)
        whole = self.site.product(factors, rest)
        for value in values:
            whole = whole * value
        return Rescue(any_of(conditions), whole)

    def of_power(self, number: int) -> Plan | None:
        """As in `(1 + k*x)**(1/k)`."""
        (_, base), (_, exponent) = self.site.nodes[number][1]
        op, args, _ = self.site.nodes[exponent]
        terms = [n for _, n in args] if op == "add" else [exponent]
        leaves = self.site.leaves
        poles = [p for n in terms for p in self.suspects.parts(n) if p.is_pole]
        if not any(leaves(pole.base) & leaves(base) for pole in poles):
            return None
        sketch = Sketch(self.site, [number])
        edge, power = sketch.edges[number], sketch.edges.get(exponent, ONE)

        def attempt(expansion: Expansion) -> Truncation | None:
            loss = -expansion.order(power)
            return self._truncation(expansion, edge, loss, True) if loss > 0 else None

        found = next(self._search(sketch, _poles(sketch, power), attempt), None)
        return found and found.rescue

    def of_logarithm(self, number: int) -> Plan | None:
        """The logarithm of what tends to one in a limit has lost as much as a difference has."""
        if not self.suspects.may_tend_to_one(self.site.nodes[number][1][0][1]):
            return None
        sketch = Sketch(self.site, [number])
        edge = sketch.edges[number]

        def attempt(expansion: Expansion) -> Truncation | None:
            loss = expansion.order(edge)
            return self._truncation(expansion, edge, loss, False) if loss > 0 else None

        found = next(self._search(sketch, limits(sketch.graph, edge), attempt), None)
        return found and found.rescue

    def of_sum(self, number: int, *, has_poles: bool, has_limits: bool) -> list[Rescue]:
        sketch = Sketch(self.site, [number])
        edge = sketch.edges[number]
        op, terms, _ = sketch.graph.nodes[edge[1]]
        found: list[Truncation] = []

        def attempt(expansion: Expansion) -> Truncation | None:
            # Terms that are linear in the pivot cancel without error.
            if any(n == expansion.centre.pivot for _, n in terms) and not any(
                expansion.moves(n) for _, n in terms if n != expansion.centre.pivot
            ):
                return None
            lowest = min(map(expansion.order, terms))
            has_pole = lowest < 0 and expansion.centre.value is not None
            if expansion.at(edge, lowest) or (found and not _is_elsewhere(found, expansion)):
                return None
            order = expansion.order(edge)
            is_limit = expansion.centre.value in (None, ZERO) and has_limits
            if not has_pole and not is_limit:
                return None
            return self._truncation(expansion, edge, order - lowest, has_pole)

        if op != "add":
            return []
        centres = chain(
            _poles(sketch, edge) if has_poles else (),
            limits(sketch.graph, edge) if has_limits else (),
        )
        for truncation in islice(self._search(sketch, centres, attempt), _MOST_SERIES):
            found.append(truncation)
        return [truncation.rescue() for truncation in found]


def _order(expansion: Expansion, edge: Edge) -> int:
    """A factor that has no series stays outside, like one that does not vanish."""
    try:
        return expansion.order(edge)
    except NoSeries:
        return 0


def _roots(sketch: Sketch, edge: Edge, is_pole: bool) -> Iterator[Centre]:
    """Yield the centres at which a product may be zero, or infinite."""
    graph = sketch.graph
    for factor, exponent in factors_of(graph, edge):
        op, args, _ = graph.nodes[factor[1]]
        if op == "pow" and not args[1][1]:
            yield from _roots(sketch, args[0], is_pole != (exponent * args[1][0] < 0))
        elif (exponent < 0) == is_pole:
            yield from solutions(graph, factor)
        elif op == "add" and is_pole:
            yield from _poles(sketch, factor)


def _poles(sketch: Sketch, edge: Edge) -> Iterator[Centre]:
    op, args, _ = sketch.graph.nodes[edge[1]]
    for term in args if op == "add" else [edge]:
        yield from _roots(sketch, term, True)


def _is_elsewhere(found: Sequence[Truncation], new: Expansion) -> bool:
    """Return whether none of the series that there are already serves at a centre."""

    def vanishes(edge: Edge) -> bool:
        try:
            return new.order(edge) > 0
        except NoSeries:
            return True

    return len(found) < _MOST_SERIES and not any(
        all(map(vanishes, truncation.distances())) for truncation in found
    )
