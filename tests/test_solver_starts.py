"""A solver follows relations, and never hands back a start that it could not leave."""

import copy
import pickle

import numpy as np
import pytest
import scipy.optimize
import sympy as sp
from numpy.testing import assert_allclose

import symad
from symad import Function, solvers

x, y, t, a, b = sp.symbols("x y t a b")
D = sp.IndexedBase("D")
COST, LIMIT = Function([x, y], (x - 3) ** 2 + y**2), Function([x, y], x + y <= 1)
FALL = Function([t, [x, y]], [y, -1])
ROOTED = Function([t, a], sp.sqrt(a * t))
WRONG = Function([x, y], [x, sp.log(y)])


@pytest.mark.parametrize("solve", [solvers.root, solvers.least_squares])
def test_an_equation_is_its_left_side_less_its_right(solve):
    assert_allclose(solve(Function(x, sp.Eq(x**2, 2)), [1]).x, [2**0.5])
    f = Function([x, y, a], [t, x - y - 1], steps=[(t, sp.Eq(x + y, a))])
    assert_allclose(solve(f, [0, 0], (5,)).x, [3, 2])
    z = sp.Symbol("z", complex=True)
    assert_allclose(solve(Function(z, sp.Eq(z**2, -4)), 1 + 1j).x, [2j], atol=1e-8)


@pytest.mark.filterwarnings("ignore:Equality and inequality")
@pytest.mark.parametrize(
    "constraint",
    [
        LIMIT,
        Function([x, y], [1 > x + y, x >= -5]),  # noqa: SIM300
        Function([x, y], [sp.Eq(x + y, 1), x >= -5]),
        solvers.NonlinearConstraint(LIMIT, 0, np.inf),
        solvers.NonlinearConstraint(Function([x, y], [x + y <= 1, x]), [0, -9], [np.inf, 9]),
        scipy.optimize.NonlinearConstraint(Function([[x, y]], x + y <= 1), 0, np.inf),
        {"type": "ineq", "fun": Function([[x, y], a], x + y <= a), "args": (1,)},
        {"type": "eq", "fun": Function([[x, y]], sp.Eq(x + y, 1))},
    ],
)
def test_a_relation_as_a_constraint_holds(constraint):
    assert_allclose(solvers.minimize(COST, [0, 0], constraints=constraint).x, [2, -1], atol=1e-6)


def test_an_equation_as_an_event_and_an_inequality_as_a_region():
    path = solvers.solve_ivp(FALL, (0, 3), [2, 0], events=Function([t, [x, y]], sp.Eq(x, 1.5)))
    assert_allclose(path.t_events[0], [1])
    assert solvers.quad(Function(x, x < 0.5), 0, 1)[0] == pytest.approx(0.5)


REFUSALS = [
    ("root cannot use row 1, y > 0", lambda: solvers.root(Function([x, y], [x, y > 0]), [1, 1])),
    ("minimize cannot use", lambda: solvers.minimize(LIMIT, [0, 0])),
    ("curve_fit cannot use", lambda: solvers.curve_fit(Function([t, a], t > a), [1], [1])),
    ("solve_ivp cannot", lambda: solvers.solve_ivp(Function([t, x], sp.Eq(x, t)), (0, 1), 1)),
    ("An integral cannot", lambda: solvers.quad(Function(x, sp.Eq(x, 1)), 0, 1)),
    ("has settled it", lambda: solvers.root(Function(x, sp.Eq(x, x)), 0)),
    ("another Function", lambda: solvers.root(Function(y, Function(x, sp.Eq(x, 2))(y)), 0)),
    ("row of its own", lambda: solvers.NonlinearConstraint(Function(x, (x > 0) & (x < 1)))),
    ("sets its own bounds", lambda: solvers.NonlinearConstraint(LIMIT, 1, 1)),
    ("needs both", lambda: solvers.NonlinearConstraint(COST)),
    ("another order", lambda: solvers.minimize(COST, [0, 0], constraints=Function([y, a], y > 1))),
    ("residual is NaN in row 1", lambda: solvers.root(WRONG, [1, -1])),
    ("residual is infinite in row 1", lambda: solvers.least_squares(WRONG, [1, 0])),
    (
        "Jacobian is infinite in row 1, by y",
        lambda: solvers.least_squares(Function([x, y], [x, sp.sqrt(y) - 1]), [1, 0], sparse=True),
    ),
    ("residual is NaN in row 2", lambda: solvers.curve_fit(ROOTED, [1, 2, -1], [1, 1, 1])),
    (
        "residual is NaN in row 2",
        lambda: solvers.curve_fit(ROOTED, [1, 2, -1], [np.nan, 1, 1], nan_policy="omit"),
    ),
    (
        "Jacobian is infinite in row 0, by a",
        lambda: solvers.curve_fit(Function([t, a], sp.sqrt(t - a)), [1, 2], [1, 2]),
    ),
    ("ydata is NaN in row 1", lambda: solvers.curve_fit(ROOTED, [1, 2], [1, np.nan])),
    ("sigma is infinite in row 1", lambda: solvers.curve_fit(ROOTED, [1, 2], [1, 2], sigma=[1, 0])),
    (
        "whole Jacobian is zero",
        lambda: solvers.curve_fit(Function([t, a], sp.exp(-((t - a) ** 2))), [99, 100], [1, 1]),
    ),
    (
        "objective is NaN",
        lambda: solvers.minimize(Function(x, sp.log(x)), -1, method="Nelder-Mead"),
    ),
    ("gradient is infinite.*by y", lambda: solvers.minimize(Function([x, y], sp.sqrt(y)), [0, 0])),
    (
        "Hessian is infinite",
        lambda: solvers.minimize(Function(x, x**1.5 - x), 0, method="trust-exact"),
    ),
    (
        "constraint 0 is NaN in row 1",
        lambda: solvers.minimize(
            COST, [1, -1], constraints=solvers.NonlinearConstraint(WRONG, 0, 1)
        ),
    ),
    (
        "rate is NaN in row 1",
        lambda: solvers.solve_ivp(Function([t, x, y], [x, sp.log(y)]), (0, 1), [1, -1]),
    ),
]


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize(("words", "call"), REFUSALS, ids=[words for words, _ in REFUSALS])
def test_refusals_name_the_cause(words, call):
    with pytest.raises(symad.SymadError, match=words):
        call()


def test_the_start_is_judged_within_the_bounds():
    found = solvers.minimize(Function(x, x - sp.log(x)), -1, bounds=[(0.5, None)])
    assert_allclose(found.x, [1], rtol=1e-4)
    found = solvers.least_squares(Function(x, sp.sqrt(x) - 1), 0, bounds=(0, 9), method="trf")
    assert np.isfinite(found.jac).all()
    fit = solvers.curve_fit(Function([t, a], sp.log(a - t)), [2, 3], np.log([3, 2]), bounds=(4, 9))
    assert_allclose(fit[0], [5])


def test_a_stationary_start_is_no_root():
    assert not solvers.root(Function(x, x**2 - 2), 0, method="lm").success
    assert solvers.root(Function(x, x**2 - 2), 2**0.5, method="lm").success


@pytest.mark.parametrize("last", [[a, b], D])
def test_callable_ranges_and_options_get_the_args(last):
    f, seen = Function([x, y, last], last[0] * x + last[1] * y), []
    ranges = [lambda y, p: (0, p[0]), lambda p: (0, p[1])]
    opts = [{}, lambda p: seen.append(list(p)) or {}]
    assert solvers.nquad(f, ranges, ([2, 3],), opts=opts)[0] == pytest.approx(39)
    assert seen == [[2, 3]]


@pytest.mark.parametrize(
    "again", [copy.copy, copy.deepcopy, lambda f: pickle.loads(pickle.dumps(f))]
)
@pytest.mark.parametrize("make", [Function, symad.lambdify])
def test_copies_of_an_event_keep_their_own_traits(again, make):
    event = make([t, [x, y]], x)
    event.direction, event.terminal = 1, False
    up, down = again(event), again(event)
    down.direction, down.terminal = -1, True
    path = solvers.solve_ivp(FALL, (0, 9), [-1.5, 2], events=[up, again(down)], max_step=0.5)
    assert_allclose(path.t_events, [[1], [3]])
    assert path.t[-1] == pytest.approx(3)
    assert event.direction == 1
