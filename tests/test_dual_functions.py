"""Every row of the dual numbers' table, against SymPy's values and mpmath's differences."""

import inspect
import itertools

import mpmath
import numpy as np
import pytest
import sympy as sp
from function_references import CASES
from sympy.codegen import cfunctions, numpy_nodes, scipy_nodes
from sympy.logic import boolalg

from symad.dual import derivative, evaluate, gradient, hessian
from symad.dual.table import FUNCTIONS
from symad.errors import UnsupportedError

x, y, n = sp.symbols("x y n")
z = sp.Symbol("z", complex=True)
CLASSES = vars(boolalg) | vars(scipy_nodes) | vars(numpy_nodes) | vars(cfunctions) | vars(sp)
STEPS = {"floor", "ceiling", "Heaviside", "KroneckerDelta", "isnan", "isinf"}
REAL_ONLY = {
    "logaddexp",
    "logaddexp2",
    "Cbrt",
    "hypot",
    "atan2",
    "Mod",
    "Max",
    "Min",
    "erfinv",
    "erfcinv",
    "frac",
}
NOT_HOLOMORPHIC = {"re", "im", "conjugate", "arg", "Abs", "sign"}
# The tests of these run `check` on values that mpmath has confirmed.
ELSEWHERE = {type(case.expr).__name__ for case in CASES}
SMOOTH = [
    name
    for name in FUNCTIONS
    if name not in STEPS | ELSEWHERE and not issubclass(CLASSES[name], boolalg.Boolean)
]


def sample(name, variable):
    """Return the function with `variable` last, after a degree or order that is left to `n`."""
    parameters = inspect.signature(FUNCTIONS[name]).parameters.values()
    count = sum(p.default is p.empty for p in parameters)
    count = {"jacobi": 4, "gegenbauer": 3, "assoc_laguerre": 3, "Max": 2, "Min": 2}.get(name, count)
    count = 2 if getattr(CLASSES[name], "nargs", None) == {2} else count
    count = 2 if count == 1 and name.startswith(("cheb", "herm", "leg", "bessel")) else count
    return CLASSES[name](*[n, sp.S(2), sp.S.Half][: count - 1], variable)


def by_sympy(expr, variable):
    """Return the function of an mpmath number that SymPy's evalf makes of `expr`."""
    for target in (sp.log, sp.exp, sp.cos, sp.Pow):
        if type(expr).__module__.startswith("sympy.codegen"):
            expr = expr.rewrite(target).expand(func=True)
    expr = expr.subs(n, 3).doit().replace(sp.erfcinv, lambda a: sp.erfinv(1 - a))
    return lambda t: mpmath.mpmathify(expr.subs(variable, t).evalf(mpmath.mp.dps))


def differences(fn, at):
    h = mpmath.mpf(10) ** -15
    below, middle, above = fn(at - h), fn(at), fn(at + h)
    return [middle, (above - below) / (2 * h), (above - 2 * middle + below) / h**2]


def orders(expr, variable, at):
    def fn(t):
        return evaluate(expr, {variable: t, n: 3})

    return [fn(at), derivative(fn, at), hessian(fn, at)]


@pytest.mark.parametrize("name", SMOOTH)
def test_real_orders_in_doubles_mpmath_and_lanes(name):
    expr = sample(name, x)
    at = 1.625 if name in ("acosh", "acoth", "asec", "acsc") else 0.625
    with mpmath.workdps(60):
        want = differences(by_sympy(expr, x), mpmath.mpf(at))
        precise = orders(expr, x, mpmath.mpf(at))
        assert all(abs(a - b) < 1e-25 for a, b in zip(precise, want, strict=True))
    expected = pytest.approx(list(map(float, want)), rel=1e-12, abs=1e-25)
    assert orders(expr, x, at) == expected
    i = sp.Symbol("i")
    lanes = sp.Sum(expr.subs(x, x + sp.floor(i / 16)), (i, 0, 15)) / 16
    assert orders(lanes, x, at) == expected


@pytest.mark.parametrize("name", sorted(set(SMOOTH) - REAL_ONLY - NOT_HOLOMORPHIC))
def test_complex_orders(name):
    expr, at = sample(name, z), -0.625 - 0.75j
    with mpmath.workdps(50):
        want = list(map(complex, differences(by_sympy(expr, z), mpmath.mpc(at))))
    assert orders(expr, z, at) == pytest.approx(want, rel=1e-12, abs=1e-15)


@pytest.mark.parametrize(
    "function",
    [sp.log, sp.sqrt, sp.cbrt, sp.asin, sp.acos, sp.atan, sp.acot, sp.asec, sp.acsc]
    + [sp.asinh, sp.acosh, sp.atanh, sp.acoth, sp.asech, sp.acsch, sp.LambertW, sp.loggamma],
)
def test_cuts_take_sympys_side_whatever_the_sign_of_zero(function):
    expr = function(z)
    slope = expr.diff(z)
    for size, zero in itertools.product([-2.5, -0.5, 0.5, 2.5], [0.0, -0.0]):
        for at, along in [(complex(size, zero), 1), (complex(zero, size), 1j)]:
            value, ahead, behind = (
                complex(expr.subs(z, sp.sympify(at + h * along)).evalf()) for h in (0, 1e-6, -1e-6)
            )
            for number in (at, mpmath.mpc(at)):
                got, slope, _ = map(complex, orders(expr, z, number))
                assert got == pytest.approx(value, rel=1e-13)
                assert slope == pytest.approx((ahead - behind) / (2e-6 * along), rel=1e-7)


@pytest.mark.parametrize(
    "expr",
    [x**y, sp.beta(x, y), sp.binomial(x, y), sp.atan2(x, y), sp.Mod(x, y), sp.log(x, y)]
    + [cfunctions.hypot(x, y), numpy_nodes.logaddexp(x, y), sp.jacobi(n, x, y, 0.3)]
    + [sp.gegenbauer(n, x, y), sp.assoc_laguerre(n, x, y), sp.rf(x, y), sp.ff(x, y)],
    ids=str,
)
def test_each_operand(expr):
    got = gradient(lambda v: evaluate(expr, {x: v[0], y: v[1], n: 3}), [2.75, 0.625])
    with mpmath.workdps(40):
        by_x = differences(by_sympy(expr.subs(y, sp.S(5) / 8), x), mpmath.mpf(2.75))[1]
        by_y = differences(by_sympy(expr.subs(x, sp.S(11) / 4), y), mpmath.mpf(0.625))[1]
    assert got == pytest.approx([float(by_x), float(by_y)], rel=1e-12)


@pytest.mark.parametrize(
    "expr, at, want",
    [
        (sp.sinc(x), 0, [1, 0, -1 / 3]),
        (sp.Si(x), 0, [0, 1, 0]),
        (sp.Shi(x), 0, [0, 1, 0]),
        (sp.LambertW(x), 0, [0, 1, -2]),
        (sp.LambertW(x, -1), -2 * np.exp(-2), [-2, -np.exp(2), 0]),
        (sp.elliptic_k(x), 0, [np.pi / 2, np.pi / 8, 9 * np.pi / 64]),
        (sp.besseli(0, x), 0, [1, 0, 0.5]),
        (sp.besselj(1, x), 0, [0, 0.5, 0]),
        (sp.binomial(x, n), 1, [0, -1 / 6, 0]),
        (sp.legendre(n, x), 1, [1, 6, 15]),
        (sp.legendre(-n, x), 0.5, [-0.125, 1.5, 3]),
        (sp.chebyshevt(n / 6, x), 1, [1, 0.25, -1 / 16]),
        (sp.assoc_legendre(n, 1 - n, x), 0.5, [3 / 64, 1 / 32, -3 / 8]),
        (sp.acot(x), 0, [np.pi / 2, -1, 0]),
        (cfunctions.Cbrt(x), -8, [-2, 1 / 12, 1 / 144]),
        (sp.erfc(sp.erfcinv(x * 1e-200)) * 1e200, 2, [2, 1, None]),
        (sp.cos(sp.Abs(x)), 0, [1, 0, -1]),
        (sp.Abs(x) ** 2, 0, [0, 0, 2]),
        (sp.Heaviside(x, 0.25) * (x + 1), 0, [0.25, 0.25, 0]),
        (sp.Max(x, 3 * x, -x), 0, [0, 1, 0]),
        (sp.frac(x) + sp.floor(x) * x + sp.ceiling(x), -2.5, [6, -2, 0]),
        (sp.arg(x) + sp.sign(x) + sp.KroneckerDelta(n, -x), -3, [np.pi, 0, 0]),
        (sp.beta(x, n), -1, [np.nan] * 3),
        (sp.bessely(n, x), -1, [np.nan] * 3),
        (sp.loggamma(x), -0.5, [np.nan] * 3),
    ],
    ids=str,
)
def test_awkward_points(expr, at, want):
    for got, entry in zip(orders(expr, x, at), want, strict=True):
        assert entry is None or got == pytest.approx(entry, rel=1e-11, abs=1e-13, nan_ok=True)


@pytest.mark.parametrize("name", ["And", "Or", "Xor", "Xnor", "Nand", "Nor", "Equivalent", "ITE"])
def test_logic(name):
    expr = CLASSES[name](x > 0, sp.Implies(y >= 1, sp.Ne(x, y)), ~sp.Eq(n, 1) ^ (y < x))
    for point in itertools.product([0, 1], repeat=3):
        values = dict(zip((x, y, n), point, strict=True))
        result = evaluate(expr, values)
        assert type(result) is float and result == bool(expr.subs(values))


def test_classes_that_can_rewrite_themselves():
    class ByDoit(sp.Function):
        def doit(self, **hints):
            return self.args[0] ** 2

    class ByName(sp.Function):
        def _eval_rewrite_as_exp(self, arg, **hints):
            return sp.exp(ByDoit(arg))

    class ByRule(sp.Function):
        def _eval_rewrite(self, rule, args, **hints):
            return sp.log(ByName(args[0])) if rule is sp.log else None

    class sin(sp.Function):
        pass

    assert orders(ByRule(x + 1), x, 2) == pytest.approx([9, 6, 2])
    for expr in (sin(x), sp.zeta(x), sp.elliptic_e(x, n), sp.Integral(x**x, x)):
        with pytest.raises(UnsupportedError, match=type(expr).__name__):
            evaluate(expr, {x: 2, n: 0.5})
