"""Walk through the legs of a range, and the cells of each."""

from collections.abc import Sequence
from functools import reduce

from ..real import Real
from ..routines import (
    Variables,
    have_opposite_signs,
    is_finite,
    is_nan,
    larger,
    only_if,
    real_of,
    repeat,
)
from .account import Account
from .cells import Cell, Integrand, Leg, Sampler, apply_rule

_MOST_CELLS, _MOST_IF_COSTLY = 1 << 16, 1 << 11  # for one integrand on one leg
# The narrowest cells: within a leg relative to their place, at its end, and at infinity. Much
# further out, a divergent integrand could overflow into zeros.
_NARROWEST, _AT_END, _AT_INFINITY, _IF_COSTLY = 2.0**-48, 2.0**-960, 2.0**-170, 2.0**-110
# When a leg has been halved to the first width, its end is probed with a cell of the second.
_PROBED_AT, _PROBE = 0.25, 2.0**-100


def integrate(
    sampler: Sampler, integrands: Sequence[Integrand], low: Real, high: Real, is_costly: bool
) -> list[list[Real]]:
    """Return the parts of each integral, or NaN.

    If a sample `is_costly`, as an integral of its own is, a divergence is given up sooner.
    """
    program, most_cells = low.program, _MOST_IF_COSTLY if is_costly else _MOST_CELLS
    accounts = [Account(program, integrand, most_cells) for integrand in integrands]
    is_cut, is_valid = have_opposite_signs(low, high), ~is_nan(low) & ~is_nan(high)
    count = only_if(is_valid & ~low.equals(high), 2) + only_if(is_cut, 2)
    near = is_cut.choose(0, (abs(low) < abs(high)).choose(low, high))
    with repeat(program, count, *(group for own in accounts for group in own.lasting)) as number:
        is_to_high = (is_cut & (real_of(number) < 2)) | (~is_cut & near.equals(low))
        far, is_outer = is_to_high.choose(high, low), real_of(number - number // 2 * 2) > 0
        is_bounded, reach = is_finite(far), larger(abs(near), 4).call("copysign", far)
        length, is_turned = is_bounded.choose(far * 0.5 - near * 0.5, reach), is_outer & is_bounded
        anchor, length = is_turned.choose(far, near), is_turned.choose(-length, length)
        _run(sampler, accounts, Leg(anchor, length, is_outer & ~is_bounded), is_costly)
    return [account.result((low < high).choose(1, -1), is_valid) for account in accounts]


def _run(sampler: Sampler, accounts: Sequence[Account], leg: Leg, is_costly: bool) -> None:
    # The cell is from `top - width` to `top`. Where `probe` is positive, the probe comes first.
    s = Variables(done=0, top=1, width=1, shell=1, probe=0)
    # Doubles cannot get as close to any other end as they can to zero.
    probed = leg.is_far.choose(_PROBE, larger(abs(leg.anchor / leg.length) * 2.0**-41, _PROBE))
    deepest = _IF_COSTLY if is_costly else leg.is_far.choose(_AT_INFINITY, _AT_END)
    groups = [group for account in accounts for group in account.start_leg()]
    with repeat(probed.program, (_MOST_CELLS + 64) * len(accounts), s, *groups, until="done"):
        is_probe = s.probe > 0
        top, width = is_probe.choose(probed, s.top), is_probe.choose(probed, s.width)
        is_end = top.equals(width)
        is_narrowest = width <= is_end.choose(deepest, top * _NARROWEST)
        cell = Cell(leg, top - width, top, s.shell, is_end, is_probe, is_narrowest, probed > _PROBE)
        sums = apply_rule(sampler, [account.integrand for account in accounts], cell)
        splits = [account.judge(cell, own) for account, own in zip(accounts, sums, strict=True)]
        is_split = reduce(Real.__or__, splits)
        s.probe = (is_split & is_end & width.equals(_PROBED_AT)).choose(1, 0)
        s.shell = (is_split & is_end).choose(width * 0.5, s.shell)
        after = _widest_below(cell.bottom, width, ~is_split & ~is_end)
        s.width = is_probe.choose(s.width, is_split.choose(width * 0.5, after))
        s.top = (is_probe | is_split).choose(s.top, cell.bottom)
        s.done = reduce(Real.__or__, (account.leg.top > 0 for account in accounts)).choose(0, 1)
    for account in accounts:
        account.end_leg()


def _widest_below(top: Real, width: Real, is_wanted: Real) -> Real:
    """Return the width of the next cell, which is the largest power of two that divides `top`."""
    s = Variables(done=0, width=width, count=top / width)
    with repeat(top.program, only_if(is_wanted, 64), s, until="done"):
        is_even = (half := s.count * 0.5).call("floor").equals(half)
        s.done, s.width, s.count = is_even.choose(0, 1), is_even.choose(s.width * 2, s.width), half
    return s.width
