"""`symad.ode`: values, derivatives, stiffness, failure, and being a whole citizen."""

import pickle

import numpy as np
import pytest
import sympy as sp
from citizens import assert_close, assert_same_everywhere, derived
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm
from test_c_source import assert_agrees, build  # noqa: F401

import symad
from symad import Function, join, ode
from symad.codegen.program import Loop
from symad.codegen.program.statements import nested

x, y, z, t, k, a, first, end = sp.symbols("x y z t k a first end")
i, n = sp.symbols("i n", integer=True)
times, seen = (sp.IndexedBase(name, shape=(n,)) for name in ("times", "seen"))
TIMES = np.array([0, 0.5, 1.3, 1.3, 2, 4.1])
METHODS = ["auto", "explicit", "stiff"]


def program_of(f):
    return f.caller.lowered.program


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("point", [(0.7, 2, 0.5, 3), (0.1, 2, 0.5, -1), (0.7, 2, 1, 1)])
def test_three_orders_of_derivative_by_parameter_start_and_both_times(method, point):
    args = [k, a, first, end]
    f = Function(args, ode(y, -k * t * y**2, a, (t, first, end), method=method))
    exact = Function(args, 1 / (1 / a + k * (end**2 - first**2) / 2))
    for derive in (lambda g: g, Function.gradient, Function.hessian):
        assert_close(derive(f)(*point), derive(exact)(*point), 1e-7)
    assert_close(f.hessian().jacobian()(*point), exact.hessian().jacobian()(*point), 1e-7)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_loss_by_its_parameters_in_each_mode_and_by_its_data(mode):
    path = ode([y, z], [z, -(k**2) * y], [a, 0], (t, 0, times))
    f, exact = (
        Function([[k, a], times, seen], sp.Sum((own - seen[i]) ** 2, (i, 0, n - 1)))
        for own in (path[i, 0], a * sp.cos(k * times[i]))
    )
    point = [1.3, 0.8], TIMES, np.sin(TIMES)
    for wrt in ([k, a], times, seen):
        ours, theirs = (derived(g, "jacobian", wrt, mode) for g in (f, exact))
        assert_close(ours(*point), theirs(*point), 1e-7)
        assert_close(derived(ours, "jacobian", wrt, mode)(*point), exact.hessian(wrt)(*point), 1e-7)


def test_rows_for_times_of_every_kind():
    wanted = np.exp(-0.5 * np.array([1, 2, 3]))
    for ends in (
        [1, 2, 3],
        np.arange(1.0, 4),
        range(1, 4),
        [a, 2 * a, 3],
        symad.array(i, (i, 1, 3)),
    ):
        assert_close(Function([k, a], ode(y, -k * y, 1, (t, 0, ends)))(0.5, 1), wanted, 1e-7)
    f = Function([k, times], ode([y, z], [-k * y, y], [1, 0], (t, 0, times)))
    assert f(0.5, []).shape == (0, 2)
    assert_array_equal(f(0.5, [0, 0]), [[1, 0], [1, 0]])
    assert_close(f(-0.5, [-1, -2, -3])[:, 0], wanted, 1e-7)


def test_a_state_may_be_a_function_of_time_a_dict_or_an_argument():
    q = sp.Function("q")(t)
    swing = ode([q, q.diff(t)], {q.diff(t): -k * q, q: q.diff(t)}, [1, 0], (t, 0, 1))
    assert_close(Function(k, swing)(4), [np.cos(2), -2 * np.sin(2)], 1e-7)
    assert Function([t, y], ode(y, -t * y, y, (t, 0, t)))(1, 2) == pytest.approx(2 * np.exp(-0.5))


@pytest.mark.parametrize("rtol", [1e-4, 1e-8, 1e-12])
@pytest.mark.parametrize("method", ["explicit", "stiff"])
def test_the_error_follows_the_tolerance_even_where_only_a_derivative_moves(method, rtol):
    grid = np.linspace(0, 5, 41)
    path = ode(y, k * sp.cos(7 * t), 0, (t, 0, grid), rtol, rtol, method=method)
    error = np.abs(Function(k, path).diff(k)(0) - np.sin(7 * grid) / 7).max()
    assert rtol / 1e4 < error < 20 * rtol


def robertson(ends, **options):
    rates = [1e4 * y * z - k * x, k * x - 1e4 * y * z - a * y**2, a * y**2]
    return Function([[k, a]], ode([x, y, z], rates, [1, 0, 0], (t, 0, ends), **options))


def test_stiffness_is_found_without_being_told():
    f = robertson([1, 1e3, 1e6], max_steps=1000)
    assert f.jacobian().check([0.04, 3e7]).ok
    assert np.isnan(robertson(1e6, max_steps=1000, method="explicit")([0.04, 3e7])).all()


def test_the_explicit_method_comes_back_when_stiffness_ends():
    rates = [-1e6 * sp.exp(-20 * t) * (x - y), z, -y]

    def solved(method):
        return Function(
            [], ode([x, y, z], rates, [0, 1, 0], (t, 0, 300), method=method, max_steps=1500)
        )()

    assert solved("auto")[1] == pytest.approx(np.cos(300), abs=1e-5)
    assert np.isnan([*solved("stiff"), *solved("explicit")]).all()


def test_rows_between_long_stiff_steps():
    grid = np.linspace(0, 20, 301)
    f = Function(k, ode(y, sp.cos(t) - k * (y - sp.sin(t)), 0, (t, 0, grid)))
    assert_allclose(f(1e9), np.sin(grid), atol=2e-7)


@pytest.mark.parametrize(("size", "density", "most"), [(12, 0.2, 4000), (40, 0.1, 0)])
def test_sparse_factors_in_straight_code_and_in_loops(size, density, most, monkeypatch):
    monkeypatch.setattr("symad.stepping.sparse._MOST_UNROLLED", most)
    rng = np.random.default_rng(0)
    flows = (rng.random((size, size)) < density) * 10 ** rng.uniform(-1, 4, (size, size))
    matrix, start = flows - np.diag(flows.sum(axis=0)), rng.random(size)
    states = sp.symbols(f"y:{size}")
    rates = [k * sum(c * s for c, s in zip(row, states, strict=True) if c) for row in matrix]
    last = ode(states, rates, a * sp.Matrix(start), (t, 0, 1), method="stiff", max_steps=2000)
    wanted = expm(0.3 * matrix) @ start
    slopes = Function([k, a], last).jacobian()(0.3, 1)
    assert_close(slopes, np.stack([matrix @ wanted, wanted], axis=1), 1e-6)


def test_directions_lie_on_lanes_so_code_does_not_grow_with_their_square():
    def hessian(count):
        params = sp.symbols(f"p:{count}")
        rate = sum(p * y**j for j, p in enumerate(params))
        return Function([params], ode(y, rate, 0, (t, 0, 0.3))).hessian()

    few, many = (program_of(hessian(count)) for count in (6, 12))
    assert any(isinstance(s, Loop) and s.lanes == 8 for s in nested(many.body))
    assert len(many.code) < 2 * len(few.code)
    assert hessian(12).compile().check(np.linspace(1, -1, 12)).ok


def test_a_value_and_its_gradient_are_solved_together():
    rate = symad.interp(t, times, seen) + seen[sp.floor(t)] - k * y**2
    f = Function([[k, a], times, seen], ode(y, rate, a, (t, 0, 1), max_steps=777) ** 2)
    program = program_of(join(f, f.gradient(), f.hessian()))
    counts = [program.known_int(s.count) for s in nested(program.body) if type(s) is Loop]
    assert counts.count(777) == 1


def test_structural_zeros():
    f = Function([[k, a]], ode([y, z], [-k * y, -a * z], [1, 1], (t, 0, 1)))
    assert_array_equal(f.jacobian().sparsity.toarray(), np.eye(2))


def test_a_power_of_a_state_that_rests_at_zero_or_decays_to_it():
    rates = [-k * x, 1 + x**a - y, -1e8 * (z - y)]
    f = Function([k, a, first], ode([x, y, z], rates, [first, 0, 0], (t, 0, 50), max_steps=2000))
    both = join(f, f.jacobian([k, a]))
    for point in [(5, 0.5, 0), (5, 1.5, 0), (50, 1.5, 1), (50, 0.5, 1)]:
        value, slopes = both(*point)
        assert_allclose(np.c_[value, slopes], [[0, 0, 0], [1, 0, 0], [1, 0, 0]], atol=1e-7)


@pytest.mark.parametrize(("rate", "area"), [(t * sp.log(t), -0.25), (1 / sp.sqrt(t), 2)])
def test_rates_may_fail_at_the_very_start(rate, area):
    assert Function(k, ode(y, k * rate, 0, (t, 0, 1))).diff(k)(1) == pytest.approx(area, rel=1e-7)


def test_failure_is_nan_from_there_on_and_at_that_point_only():
    f = Function([a, end], ode(y, y**2, a, (t, 0, [end / 4, end]))).compile()
    starts, ends = np.resize([0.25, 1, np.nan, 0.25], 64), np.resize([2, 2, 2, np.inf], 64)
    found = f(starts, ends)
    assert_allclose(found[:, :4], [[2 / 7, 2, np.nan, np.nan], [0.5, *[np.nan] * 3]], rtol=1e-7)
    assert np.isnan(f.diff(a)(1, 2)[1])
    assert "blows up or is not defined at the time 1" in f.check(1, 2).note


def test_max_step_finds_a_narrow_bump():
    area = ode(y, sp.exp(-100 * (t - 50) ** 2), 0, (t, 0, 100), max_step=0.5)
    assert float(area) == pytest.approx(np.sqrt(np.pi) / 10)


def test_doses_are_a_scan_over_an_ode():
    between = ode([y, z], [-a * y, a * y - k * z], [y + seen[i], z], (t, times[i], times[i + 1]))
    level = symad.scan([y, z], between, [0, 0], (i, 0, n - 2))[-1, 1]
    since = times[n - 1] - times[i]
    exact = sp.Sum(seen[i] * a / (a - k) * (sp.exp(-k * since) - sp.exp(-a * since)), (i, 0, n - 2))
    f, wanted = (Function([[k, a], times, seen], own) for own in (level, exact))
    point = [0.3, 1.1], TIMES, 1 + TIMES
    for derive in (Function.gradient, Function.hessian, lambda g: g.gradient(times)):
        assert_close(derive(f)(*point), derive(wanted)(*point), 1e-7)


NESTED = {
    "in a sum": sp.Sum(ode(y, -k * y**2, a + seen[i], (t, 0, times[i])) ** 2, (i, 0, n - 1)),
    "a sum in it": ode(y, sp.Sum(seen[i] * y**i, (i, 0, n - 1)) * k, 0, (t, 0, a / 4)),
    "a solve in it": ode([y, z], symad.solve([[2, k], [k, 3]], [z, -(y**2)]), [a, 0], (t, 0, 1)),
    "a root in it": ode(y, -symad.implicit(z + k * z**3 - y, z, 0), a, (t, 0, 1)),
    "in a root": symad.implicit(ode([y, z], [z, -k * sp.sin(y)], [0, x], (t, 0, 1))[0] - a, x, 1),
    "one after another": ode(y, -k * y**2, ode(y, sp.cos(k * y), a, (t, 0, 1)), (t, 1, 2)),
}


@pytest.mark.parametrize("name", NESTED)
def test_within_and_around_other_constructs(name):
    f = Function([[k, a], times, seen], NESTED[name])
    assert join(f, f.jacobian()).check([0.5, 0.9], TIMES, np.cos(TIMES)).ok


def test_an_ode_in_the_rates_of_another():
    f = Function(k, ode(y, ode(z, k * z, y, (x, 0, t)), 1, (t, 0, 1)))
    exact = Function(k, sp.exp((sp.exp(k) - 1) / k))
    assert f.diff(k, k)(0.5) == pytest.approx(exact.diff(k, k)(0.5), rel=1e-7)


def test_every_back_end_agrees(build):  # noqa: F811
    rates = [sp.Piecewise((1, t < a), (0, True)) - y * z, 1e5 * k * (y - z)]
    f = Function([[k, a], times], ode([y, z], rates, [1, 0], (t, 0, times))).jacobian()
    assert_same_everywhere(f, ([0.5, 1.27], TIMES))
    smooth = Function([k], ode(y, -k * y**2, 1, (t, 0, [1, 2])))
    assert_agrees(build(smooth.diff(k).source("c")), smooth.diff(k), 0.5)
    assert build(f.source("c"))


def test_the_points_of_a_batch_choose_their_methods_alone():
    f = Function(k, ode([y, z], [z, k * (1 - y**2) * z - y], [2, 0], (t, 0, [1, 30]))).compile()
    points = np.resize([0.1, 1e4, 3, 300, np.nan], 70)
    assert_array_equal(f(points)[..., :5], np.stack([f(point) for point in points[:5]], axis=-1))


def test_the_derivative_is_an_ode_that_reads_well_and_reads_back():
    f = Function(k, ode(y, -k * y, 1, (t, 0, 2), rtol=1e-10, method="stiff")).diff(k)
    text = "ode([y, dy_dk], [-k*y, -dy_dk*k - y], [1, 0], (t, 0, 2), rtol=1e-10, method='stiff')[1]"
    assert str(f.expr) == text
    assert Function(k, pickle.loads(pickle.dumps(f.expr)))(0.5) == pytest.approx(
        -2 / np.e, rel=1e-9
    )


def test_check_catches_a_wrong_derivative_and_knows_chaos(monkeypatch):
    lorenz = ode(
        [x, y, z], [10 * (y - x), x * (k - z) - y, x * y - 3 * z], [1, 0, 0], (t, 0, 20), 1e-5
    )
    assert "ill-conditioned" in Function(k, lorenz).check(28).note
    monkeypatch.setattr(
        "symad.structured.odes.sensitivities.Sensitivities._delay", lambda *_: (0, 0)
    )
    f = Function(a, ode(y, sp.Heaviside(t - a) - y, 0, (t, 0, 2)))
    with pytest.raises(symad.CheckError, match="derivative by a"):
        f.diff(a).check(1)


def decay(**changes):
    return ode(**{"state": y, "rates": -y, "start": 1, "limit": (t, 0, 1)} | changes)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: decay(state=[y, z]), "has 1 entry, but the state has 2"),
        (lambda: decay(start=[1, 2]), "has 2 entries, but the state has 1"),
        (lambda: decay(state=[], rates=[], start=[]), "empty"),
        (lambda: decay(state=t), "binds t twice"),
        (lambda: decay(limit=(t, 1)), r"\(t, t0, end\)"),
        (lambda: decay(limit=(t, 0, sp.oo)), "finite"),
        (lambda: decay(limit=(t, 0, [1, 3, 2])), "out of order: 2.0 comes after 3.0"),
        (lambda: decay(limit=(t, 0, [-1, 1])), "out of order"),
        (lambda: decay(limit=(t, 0, [[1, 2], [3, 4]])), "one axis"),
        (lambda: decay(rtol=0), "`rtol` must lie between"),
        (lambda: decay(atol=k), "`atol` must be a number"),
        (lambda: decay(atol=[1, 2]), "`atol` has 2 entries"),
        (lambda: decay(method="RK45"), "'auto', 'explicit', 'stiff'"),
        (lambda: decay(jumps=[(y > 1, {y: 0})]), "write a - b"),
        (lambda: decay(jumps=[(y, {z: 0})]), "z, which is not a state"),
        (lambda: Function([], decay(rates=sp.I * y)), "must be real"),
        (lambda: Function([], decay(rates=k)), "not arguments: k"),
        (lambda: Function(times, decay(limit=(t, 0, times)))([1, 3, 2]), "times .* out of order"),
        (lambda: Function(a, decay(limit=(t, a, [1, 2]))).diff(a)(1.5), "out of order"),
        (lambda: Function(times, decay(limit=(t, 0, times))[2])([1, 2]), "out of range"),
        (lambda: Function(seen, decay(rates=seen[sp.floor(3 * t)]))([1, 2]), "index of seen"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(symad.SymadError, match=message):
        make()
