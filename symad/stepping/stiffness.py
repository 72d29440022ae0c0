"""Choose between the explicit and the Rosenbrock method as the solution goes along.

Both measure `h*lambda`: their step, over the fastest time scale. Explicit steps that stay near
their limit of stability vote for the Rosenbrock method. Its own steps vote to go back if the
explicit method could have taken them. Each change makes the next need more votes, so that little
time is lost on a problem that suits both about equally.
"""

from typing import NamedTuple

from ..codegen.program import Program
from ..lowering.integers import Int
from ..lowering.real import Real
from ..lowering.routines import is_nan, larger, number_in, smaller
from .control import is_below, truth

_PROBED_EVERY = 4  # explicit steps
# In terms of h*lambda. DOP853 is stable up to about 6.
_TOO_STIFF, _NOT_STIFF, _VERY_STIFF = 3.0, 4.0, 50.0
_LEAST_PATIENCE, _MOST_PATIENCE = 3.0, 200.0


class Choice(NamedTuple):
    is_stiff: Real
    votes: Real
    patience: Real  # how many votes it takes to leave the explicit method


def first_choice(program: Program) -> Choice:
    return Choice(truth(program, False), number_in(program, 0), number_in(program, _LEAST_PATIENCE))


def is_probed(done: Int) -> Real:
    return is_below(done - done // _PROBED_EVERY * _PROBED_EVERY, 1)


def chosen(now: Choice, error: Real, measure: Real, follows_nan: Real) -> Choice:
    """`measure` is the square of `h*lambda`, or NaN if it was not taken."""
    is_stiff, is_counted = now.is_stiff, (error <= 1) & ~is_nan(measure)
    to_leave = (measure > _TOO_STIFF**2).choose(1, -1)
    to_return = (measure < _NOT_STIFF**2).choose(1 / _PROBED_EVERY, -1)
    votes = is_counted.choose(
        larger(now.votes + is_stiff.choose(to_return, to_leave), 0), now.votes
    )
    # The explicit method does better with a NaN that a shorter step does not cure.
    is_lost = is_stiff & is_nan(error) & follows_nan
    is_changed = (is_stiff.choose(_LEAST_PATIENCE, now.patience) <= votes) | is_lost
    doubled = smaller(now.patience * 2, _MOST_PATIENCE)
    has_paid = is_stiff & is_counted & (measure > _VERY_STIFF**2)
    return Choice(
        (is_stiff & ~is_changed) | (~is_stiff & is_changed),
        is_changed.choose(0, votes),
        has_paid.choose(_LEAST_PATIENCE, (is_changed & is_stiff).choose(doubled, now.patience)),
    )
