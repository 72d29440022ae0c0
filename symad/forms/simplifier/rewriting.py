"""Rewrite one piece as a whole, in each view of its kernels."""

from collections.abc import Iterator
from contextlib import suppress

from ...algebra.edges import Edge
from .decimals import is_tidy
from .effort import Effort, GiveUp
from .field import UNIT, Field, Ratio
from .kernels import CIRCULAR, WAVES
from .poles import has_new_poles
from .reading import Reading
from .surveying import Survey
from .writing import Writing


def rewritten(survey: Survey, edge: Edge, effort: Effort) -> Edge:
    """Return the shortest equal form that was found. That is `edge`, unless another is shorter."""
    best = edge
    ops = {survey.graph.nodes[n][0] for n in survey.inside([edge])}
    has_waves = not ops.isdisjoint(WAVES)
    views = [(view, False) for view in _views(ops)]
    for view, clears_roots in views:
        found: dict[Edge, None] = {}
        with suppress(GiveUp):
            reading = Reading(survey, [edge], effort, view, clears_roots=clears_roots)
            value, writing = reading.value(edge), Writing(reading)
            if reading.has_numbers_in_roots and not reading.has_floats and view != "cos":
                views.append((view, True))
            for ratio in _cancellations(reading.field, value):
                # What has far more terms than there are operations cannot come out shorter.
                if sum(len(p) - 1 for p in ratio.powers) < 2 * survey.size(best):
                    for way in writing.ways(ratio):
                        found[way] = None
            # Without a square to replace, the view "cos" has the same polynomials as "sin".
            if view == "sin" and reading.field.has_used_relations and has_waves:
                views.append(("cos", clears_roots))
        for way in sorted(found, key=survey.size):
            with suppress(GiveUp):
                if survey.size(way) < survey.size(best) and _is_safe(survey, way, edge, effort):
                    best = way
        if survey.size(best) < 2:
            break
    return best


def _views(ops: set[str]) -> list[str]:
    waves = {op[:3] for op in ops if op in WAVES}
    quotients = [name for name, own in (("tan", "sec"), ("cot", "csc")) if waves & {name, own}]
    has_both = "exp" in ops and any(op in WAVES and op not in CIRCULAR for op in ops)
    return [*quotients, "sin", *["exp"] * has_both]


def _cancellations(field: Field, ratio: Ratio) -> Iterator[Ratio]:
    """Yield a ratio in the forms that its relations give, in which different things cancel."""
    yield field.with_roots_outside(ratio)
    tied = [e for p, e in ratio.powers.items() if field.is_tied(p)]
    if tied and (other := field.in_roots()):
        yield (solved := other.own(ratio))
        yield field.own(solved)
    if tied:
        with suppress(GiveUp):
            ratio = field.rationalised(ratio)
            yield field.with_roots_outside(ratio)
        if any(map(field.is_tied, ratio.powers)) and ratio.side(-1):
            inverse = field.rationalised(field.product([(ratio, -1)]))
            yield UNIT.times(field.with_roots_outside(inverse), -1)


def _is_safe(survey: Survey, new: Edge, old: Edge, effort: Effort) -> bool:
    def untidy(edge: Edge) -> int:
        return len({c for c in survey.coefficients([edge]) if type(c) is float and not is_tidy(c)})

    return untidy(new) <= untidy(old) and not has_new_poles(survey, new, old, effort)
