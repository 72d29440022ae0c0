"""Apply the rule to one cell."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from ..buffers import Table
from ..real import Real
from ..routines import Variables, is_finite, repeat
from .kronrod import RULE

UNLIMITED = 1e300  # how far a node looks that has no neighbour
_SMOOTHINGS = 4


class Integrand(NamedTuple):
    width: int  # how many parts it has: two if it is complex
    may_wave: bool  # whether it may oscillate all the way to infinity
    is_derivative: bool  # whether it is the derivative of one that is known to converge


class Place(NamedTuple):
    """Where to evaluate: at `anchor + offset`. The next nodes lie within `below` and `above`."""

    anchor: Real
    offset: Real
    below: Real
    above: Real
    is_far: Real  # 1 on a leg to infinity, and else 0


class Sample(NamedTuple):
    parts: Sequence[Real]
    size: Real  # of the terms whose rounding is in the value
    unseen: Real  # positive if a narrow feature may lie between this node and the next


Sampler = Callable[[Place], Sequence[Sample]]


class Leg(NamedTuple):
    anchor: Real
    length: Real  # with a sign
    is_far: Real


class Cell(NamedTuple):
    leg: Leg
    bottom: Real
    top: Real
    shell: Real  # the bottom of the shell that it lies in
    is_end: Real
    is_probe: Real
    is_narrowest: Real
    is_coarse: Real  # whether the probe of its leg is limited by the spacing of doubles


class Sums(NamedTuple):
    """What the rule gives for one integrand on one cell."""

    values: Sequence[Real]
    error: Real
    size: Real  # the integral of the value's size
    coarse: Real  # the size of the 10-point rule's result
    terms: Real  # the integral of the size of what has cancelled in the value
    is_unseen: Real
    # If it may wave: what is lost by fading it out across the shell, and the error in that.
    faded: Sequence[Real]
    faded_error: Real


def total(terms: Sequence[Real]) -> Real:
    return reduce(Real.__add__, terms)


def _fading(t: Real, shell: Real) -> Real:
    """Return a step from 1 to 0 across a shell, whose first 15 derivatives vanish at both ends."""
    u = t.call("fms", 2 / shell, 3)
    for _ in range(_SMOOTHINGS):
        u = u * (u * u).call("fnma", 0.5, 1.5)
    return u.call("fnma", 0.5, 0.5)


def apply_rule(sampler: Sampler, integrands: Sequence[Integrand], cell: Cell) -> list[Sums]:
    leg, width = cell.leg, cell.top - cell.bottom
    rule = Table.of(program := width.program, RULE)
    wholes = [Variables(size=0, terms=0, unseen=0) for _ in integrands]
    parts = [
        [Variables(fine=0, coarse=0) for _ in range(own.width * (1 + own.may_wave))]
        for own in integrands
    ]
    is_rest = leg.is_far & cell.is_end
    is_end_below = ((leg.length > 0) & ~leg.is_far) | ((leg.length < 0) & leg.is_far)
    with repeat(program, len(RULE), *wholes, *(p for own in parts for p in own)) as k:
        node, fine, coarse, gap = (Real(program, *rule.read(k, j)) for j in range(4))
        t = node.call("fma", width, cell.bottom)
        # The offset and its slope by t, each over the leg's length.
        scaled = leg.is_far.choose(inverse := 1 / t, t)
        stretch = leg.is_far.choose(inverse * inverse, 1) * (abs(leg.length) * width)
        # The nodes of the rest of an infinite leg look outwards, and only the innermost inwards.
        # At any other end, the nearest node looks further, since much may lie on a small scale.
        endward = is_rest.choose(UNLIMITED, (cell.is_end & (node < 0.01)).choose(1, gap) * stretch)
        inward = (is_rest & (node < 0.99)).choose(0, gap * stretch)
        below, above = is_end_below.choose(endward, inward), is_end_below.choose(inward, endward)
        place = Place(leg.anchor, scaled * leg.length, below, above, leg.is_far.choose(1, 0))
        fine, coarse = fine * stretch, coarse * stretch
        for sample, whole, own in zip(sampler(place), wholes, parts, strict=True):
            faded = [value * _fading(t, cell.shell) for value in sample.parts]
            for value, part in zip([*sample.parts, *faded], own, strict=False):
                part.fine = value.call("fma", fine, part.fine)
                part.coarse = value.call("fma", coarse, part.coarse)
            whole.size = total([*map(abs, sample.parts)]).call("fma", fine, whole.size)
            whole.terms = sample.size.call("fma", fine, whole.terms)
            whole.unseen += sample.unseen
    return list(map(_sums, integrands, wholes, parts))


def _sums(integrand: Integrand, whole: Variables, parts: Sequence[Variables]) -> Sums:
    width, errors = integrand.width, [abs(part.fine - part.coarse) for part in parts]
    return Sums(
        [part.fine for part in parts[:width]],
        total(errors[:width]),
        whole.size,
        total([abs(part.coarse) for part in parts[:width]]),
        is_finite(whole.terms).choose(whole.terms, 0),
        whole.unseen > 0,
        [part.fine for part in parts[width:]],
        total([whole.size.like(0), *errors[width:]]),
    )
