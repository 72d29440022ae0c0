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
from .control import at_most, either, is_below, larger, negation, number, smaller, truth

_PROBED_EVERY = 4  # explicit steps
# In terms of h*lambda. DOP853 is stable up to about 6.
_TOO_STIFF, _NOT_STIFF, _VERY_STIFF = 3.0, 4.0, 50.0
_LEAST_PATIENCE, _MOST_PATIENCE = 3.0, 200.0


class Choice(NamedTuple):
    is_stiff: Real
    votes: Real
    patience: Real  # how many votes it takes to leave the explicit method


def first_choice(program: Program, is_stiff: bool) -> Choice:
    return Choice(truth(program, is_stiff), number(program, 0), number(program, _LEAST_PATIENCE))


def is_probed(done: Int) -> Real:
    return is_below(done - done // _PROBED_EVERY * _PROBED_EVERY, 1)


def chosen(now: Choice, error: Real, measure: Real) -> Choice:
    """`measure` is the square of `h*lambda`, or NaN if it was not taken."""
    is_stiff, is_counted = now.is_stiff, at_most(error, 1) & measure.equals(measure)
    vote = is_stiff.choose(
        (measure < _NOT_STIFF**2).choose(0.3, -1), (measure > _TOO_STIFF**2).choose(1, -1)
    )
    votes = is_counted.choose(larger(now.votes + vote, 0), now.votes)
    # The explicit method does better with a NaN, which may come from the Jacobian alone.
    is_lost = is_stiff & negation(error.equals(error))
    is_changed = either(at_most(is_stiff.choose(_LEAST_PATIENCE, now.patience), votes), is_lost)
    patience = (is_changed & is_stiff).choose(
        smaller(now.patience * 2, _MOST_PATIENCE), now.patience
    )
    has_paid = is_stiff & is_counted & (measure > _VERY_STIFF**2)
    return Choice(
        either(is_stiff & negation(is_changed), negation(is_stiff) & is_changed),
        is_changed.choose(0, votes),
        has_paid.choose(_LEAST_PATIENCE, patience),
    )
