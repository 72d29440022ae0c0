"""Each of SymPy's functions is right against mpmath, or is refused."""

import itertools
import math
import pkgutil
import subprocess
import sys
from importlib import import_module

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from function_references import CASES, derivative, is_near
from sympy.codegen import scipy_nodes

import symad
from symad.errors import UnsupportedError
from symad.reading.known import ROWS, SPELLINGS

x, y = sp.symbols("x y")
z = sp.Symbol("z", complex=True)


def faults(case, f, points, wrt, orders):
    """Return the entries of a value and its derivatives that are not the reference's."""
    found = []
    wanted = [axes for k in range(orders + 1) for axes in itertools.product(wrt, repeat=k)]
    for point in points:
        results, scale = np.concatenate(list(map(np.ravel, f(*point)))), 0.0
        if case.is_real and not np.iscomplexobj(point):
            assert results.dtype == float
            value = derivative(case.reference, point, ())
            if abs(value.imag) > 1e-30 * abs(value):
                assert math.isnan(results[0]), point
                continue
        for axes, got in zip(wanted, results, strict=True):
            want = derivative(case.reference, point, axes)
            if not is_near(got, want, scale):
                found.append((point, axes, got, want))
            scale = max(scale, abs(want))
        assert f.check(*point).ok, point
    return found


def name_of(case):
    return str(case.expr)[:40]


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_value_and_two_derivatives(case):
    symbols = sorted(case.expr.free_symbols, key=str)
    wrt = [v for v in symbols if not v.is_integer]
    f = symad.Function(symbols, case.expr)
    slopes = [f.jacobian(wrt), f.jacobian(wrt).jacobian(wrt)] if wrt else []
    joined = symad.join(f, *slopes) if wrt else symad.Function(symbols, (case.expr,))
    assert faults(case, joined, case.points, list(map(symbols.index, wrt)), 2) == []
    for g in [f, *slopes[:1]]:
        closed = symad.Function(symbols, g.expr)
        point = next(p for p in case.points if p[-1] > 0.01)
        assert np.ravel(closed(*point)) == pytest.approx(np.ravel(g(*point)), rel=1e-9)


@pytest.mark.parametrize("case", [c for c in CASES if c.complex_points != []], ids=name_of)
def test_complex_value_and_slope(case):
    *others, last = sorted(case.expr.free_symbols, key=str)
    if case.complex_points is None:
        with pytest.raises(symad.SymadError, match="complex"):
            symad.Function([*others, z], case.expr.xreplace({last: z}))
        return
    f = symad.Function([*others, z], case.expr.xreplace({last: z}))
    points = [(*case.points[0][:-1], at) for at in case.complex_points]
    assert faults(case, symad.join(f, f.diff(z)), points, [len(others)], 1) == []


@pytest.mark.parametrize("at", [1e-12 + 3e-12j, 0.009j, 0.3 + 0.4j, -2 + 30j])
def test_complex_harmonic_number(at):
    want = derivative(mp.harmonic, (at,), ())
    assert symad.Function(z, sp.harmonic(z))(at) == pytest.approx(want, rel=1e-13, abs=0)


def test_every_spelling_has_test_points():
    tested = {type(part).__name__ for case in CASES for part in sp.preorder_traversal(case.expr)}
    assert set(SPELLINGS) - tested == set()


def sympys_functions():
    for package in (sp.functions, sp.codegen, sp.integrals):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if ".tests" not in module.name and "benchmarks" not in module.name:
                for kind in vars(import_module(module.name)).values():
                    if isinstance(kind, sp.FunctionClass) and kind.__module__ == module.name:
                        yield kind


def test_no_other_function_of_sympys_is_accepted():
    operands = [(x,), (y, x), (3, x), (x, 3), (x, 1, 2), (2, 1, y, x), ([1, 2], [3], x)]
    accepted, refused = set(), set()
    for kind, args in itertools.product(sympys_functions(), operands):
        try:
            node = kind(*args)
            str(node)
        except Exception:  # these operands do not suit the class
            continue
        if type(node) is kind and issubclass(kind, sp.Expr):
            try:
                symad.Function([x, y], node)
                accepted.add(kind.__name__)
            except symad.SymadError:
                refused.add(kind.__name__)
    assert accepted - {*ROWS, *SPELLINGS} == {"KroneckerDelta"}
    assert refused >= {"hyper", "lerchphi", "subfactorial", "tribonacci", "LaplaceTransform"}


@pytest.mark.parametrize(
    ("expr", "advice"),
    [
        (sp.hyper([1, 2], [3], x), "hyperexpand"),
        (sp.harmonic(x, y), "integer"),
        (sp.polylog(2, x), "order"),
        (sp.fibonacci(x, y), "fibonacci"),
        (sp.LaplaceTransform(sp.exp(-y), y, x), "doit"),
    ],
    ids=str,
)
def test_a_refusal_says_what_to_do(expr, advice):
    with pytest.raises(UnsupportedError, match=advice):
        symad.Function([x, y], expr)


def test_whole_values_are_exact():
    for kind, count in [(sp.fibonacci, 60), (sp.lucas, 60), (sp.catalan, 22)]:
        values = symad.lambdify(x, kind(x))(np.arange(count))
        assert values.tolist() == [int(kind(k)) for k in range(count)]
    whole = list(itertools.product([-200, -5, -1, 0, 1, 4, 200], [0, 1, 3, 6]))
    for kind in (sp.rf, sp.ff):
        values = symad.lambdify([x, y], kind(x, y))(*np.transpose(whole))
        assert values.tolist() == [int(kind(*point)) for point in whole]


def test_no_slope_where_the_rising_factorial_jumps():
    gradient = symad.Function([x, y], sp.rf(x, y)).gradient()
    by_x, by_k = gradient(-3, 2)
    assert by_x == pytest.approx(-5) and not math.isfinite(by_k)
    assert gradient.check(-3, 2).verified == 1


@pytest.mark.parametrize(
    ("constant", "want"),
    [
        (sp.jn(1, -2), -0.4353977749799916),
        (sp.Subs(sp.jn(1, y), y, -2.0), -0.4353977749799916),
        (scipy_nodes.cosm1(sp.Rational(1, 10**20)), -5e-41),
        (scipy_nodes.powm1(2, sp.Rational(1, 10**40)), math.log(2) * 1e-40),
        (sp.CRootOf(y**5 - y - 1, 0), 1.1673039782614187),
        (sp.zeta(3), 1.2020569031595942),
        (sp.hyper([1, 1], [2], sp.S.Half), 2 * math.log(2)),
    ],
    ids=str,
)
def test_constants(constant, want):
    f = symad.Function(x, x * constant)
    assert [f(1), symad.Function(x, f.expr)(1)] == pytest.approx([want] * 2, rel=1e-14, abs=0)
    assert f.check(1.0).ok


INF = math.inf
LIMITS = [
    (sp.besselj(1, x), [-INF, INF], [0, 0]),
    (sp.bessely(0, x), [INF], [0]),
    (sp.besseli(1, x), [-INF, INF], [-INF, INF]),
    (sp.besselk(0, x), [1e12, INF], [0, 0]),
    (sp.jn(1, x) + sp.yn(2, x), [-INF, INF], [0, 0]),
    (sp.yn(0, x), [0], [-INF]),
    (sp.hankel1(0, x), [INF], [0]),
    (sp.airyai(x), [-INF, 1e7, INF], [0, 0, 0]),
    (sp.airybi(x), [-INF, 200, INF], [0, INF, INF]),
    (sp.airyaiprime(x), [INF], [0]),
    (sp.airybiprime(x), [INF], [INF]),
    (sp.fresnels(x), [-INF, 1e200, INF], [-0.5, 0.5, 0.5]),
    (sp.li(x), [0, 1, INF], [0, -INF, INF]),
    (sp.Derivative(sp.li(x), x), [0], [0]),
    (sp.Derivative(sp.elliptic_k(x), x, 2), [-INF, 1], [0, INF]),
    (sp.Derivative(sp.elliptic_e(x), x), [-INF, 1], [0, -INF]),
    (sp.rf(x, 3.0), [-INF, 1e200, INF], [-INF, INF, INF]),
    (sp.rf(x, 300.0), [-200], [0]),
    (sp.catalan(x), [1e300, INF], [INF, INF]),
    (sp.harmonic(x), [INF], [INF]),
    (sp.erf2(-x, x), [INF], [2]),
    (scipy_nodes.powm1(x, 2), [0, INF], [-1, INF]),
]


@pytest.mark.parametrize(("expr", "points", "want"), LIMITS, ids=[str(row[0]) for row in LIMITS])
def test_limits(expr, points, want):
    *values, of_nan = symad.Function(x, expr)(np.array([*points, math.nan]))
    assert values == want and np.isnan(of_nan)


@pytest.mark.parametrize(
    "expr", [sp.lowergamma(y, x), sp.uppergamma(y, x), sp.expint(1 - y, x)], ids=str
)
def test_incomplete_gamma_of_a_negative_number(expr):
    f = symad.Function([x, y], expr)
    f = symad.join(f, f.diff(x))
    exact = expr.subs(y, 3)  # SymPy writes it with exp
    want = [float(e.subs(x, -2)) for e in (exact, exact.diff(x))]
    assert f(-2, 3) == pytest.approx(want, rel=1e-14) and f.check(-2, 3).ok
    assert math.isnan(f(-2, 2.5)[0])


@pytest.mark.parametrize(
    "expr",
    [sp.fresnels(x**2), sp.catalan(x), sp.harmonic(x), sp.Li(x), sp.polylog(2, x), sp.zeta(x, 2)]
    + [sp.hyper([1, 2], [3], x), sp.hn1(y, x), sp.jn(y, x), sp.rf(x, y), sp.Ynm(2, 1, y, x)],
    ids=str,
)
def test_formulas_keep_sympys_functions(expr):
    assert symad.diff(y * expr, y).has(expr) if not expr.has(y) else symad.canonical(expr) == expr
    if expr.func is not sp.zeta:
        point = {x: sp.Rational(3, 10), y: 2}
        got, want = (d(expr, x).subs(point).expand(func=True) for d in (symad.diff, sp.diff))
        assert complex(got) == pytest.approx(complex(want), rel=1e-12)


f, g = sp.Function("f"), sp.Function("g")


@pytest.mark.parametrize(
    "expr",
    [f(x**2), f(2 * x) * f(x), f(g(x)), f(sp.sin(x), y), f(2, x**2), f(1) * x, f(x * y)]
    + [f(x).diff(x).subs(x, x**2), f(y, x**2), f(x * y, x + y), f(x, x**2), f(x, x)]
    + [f(g(x * y), x), f(x, y).diff(x).subs(x, x**2)],
    ids=str,
)
def test_chain_rule_through_undefined_functions(expr):
    def concrete(formula):
        formula = formula.replace(f, lambda a, b=3: sp.sin(a) * sp.exp(a * b)).doit()
        return formula.replace(g, sp.cos).doit()

    point = {x: 0.7, y: 0.4}
    for variables in [(x,), (x, x), (x, y)]:
        want = float(concrete(expr).diff(*variables).subs(point))
        got = float(concrete(symad.diff(expr, *variables)).subs(point))
        assert got == pytest.approx(want, rel=1e-12)


def test_a_derivative_that_sympy_lacks_is_refused():
    with pytest.raises(UnsupportedError, match="SingularityFunction"):
        symad.diff(sp.SingularityFunction(x, 1, y), x)


class Pochhammer(sp.Function):
    def _eval_rewrite_as_gamma(self, u, **hints):
        return sp.rf(u, 3.0)


class Nested(sp.Function):
    def _eval_rewrite(self, rule, args, **hints):
        return 2 * Pochhammer(args[0]) if rule is sp.log else None


class Spherical(sp.jn):
    pass


class Sine(sp.sin):
    pass


class Slope(sp.Function):
    def doit(self, **hints):
        return self.args[0].diff(self.args[1])


class Power(sp.Function):
    def doit(self, **hints):
        return sp.re(self.args[0]) ** 2 + sp.im(self.args[0]) ** 2


@pytest.mark.parametrize(
    ("expr", "same"),
    [
        (Pochhammer(x - 1), (x - 1) * x * (x + 1)),
        (Nested(Nested(x)), 2 * sp.rf(2 * sp.rf(x, 3), 3)),
        (Spherical(1, 2 * x), sp.jn(1, 2 * x)),
        (Sine(x), sp.sin(x)),
        (Slope(x**3, x), 3 * x**2),
        (Power(x + sp.I * x**2), x**2 + x**4),
    ],
    ids=str,
)
def test_a_users_class_is_what_it_says(expr, same):
    f, g = (symad.Function(x, e) for e in (expr, same))
    for at in (-2.5, 0.0, 200.0):
        assert type(f(at)) is float
        assert [f(at), f.diff(x)(at)] == pytest.approx([g(at), g.diff(x)(at)], rel=1e-12)
        assert f.gradient().check(at).ok


def test_a_users_class_is_refused_if_it_leads_nowhere():
    class Ping(sp.Function):
        def doit(self, **hints):
            return Pong(*self.args)

    class Pong(sp.Function):
        def doit(self, **hints):
            return Ping(*self.args)

    class Series(sp.Function):
        def doit(self, **hints):
            return sp.hyper([1, 2], [3], *self.args)

    class fresnels(sp.Function):
        pass

    for kind in (Ping, Series, fresnels):
        with pytest.raises(UnsupportedError, match=kind.__name__):
            symad.Function(x, kind(x))


def test_sympy_never_walks_the_operands():
    class Untouchable(sp.Function):
        def doit(self, **hints):
            return self.args[0]

        @property
        def free_symbols(self):
            raise AssertionError("on a shared tree, this takes exponential time")

    for spell in (Pochhammer, lambda u: sp.hn1(1, u, evaluate=False)):
        assert symad.Function(x, spell(Untouchable(x)))(0.3) == symad.Function(x, spell(x))(0.3)


def test_classes_are_known_without_importing_them():
    late = ("scipy", "sympy.codegen.scipy_nodes", "sympy.physics")
    script = f"import sys, symad; assert not set({late}) & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
