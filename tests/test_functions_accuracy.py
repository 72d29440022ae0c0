"""The functions that symad emits itself: their error, and their values at special points."""

import math
from functools import cache
from itertools import product

import measure_ulp
import numpy as np
import pytest
from function_loops import HOST, NO_FMA, Kernels

from symad.codegen.functions import FUNCTIONS, Routine
from symad.codegen.ir import DOUBLE

INF, NAN, PI = math.inf, math.nan, math.pi
TARGETS = {"host": HOST} | ({"no_fma": NO_FMA} if HOST.triple.startswith("x86") else {})
on_each_target = pytest.mark.parametrize("target", TARGETS)

# The values at 0.0, -0.0, inf and -inf.
SPECIAL = {
    "exp exp2": (1.0, 1.0, INF, 0.0),
    "expm1": (0.0, -0.0, INF, -1.0),
    "log log2 log10": (-INF, -INF, INF, NAN),
    "log1p lambertw": (0.0, -0.0, INF, NAN),
    "cbrt sinh asinh": (0.0, -0.0, INF, -INF),
    "sin tan asin atanh": (0.0, -0.0, NAN, NAN),
    "cos sec": (1.0, 1.0, NAN, NAN),
    "cot csc": (INF, -INF, NAN, NAN),
    "sinc sech sech2": (1.0, 1.0, 0.0, 0.0),
    "acos": (PI / 2, PI / 2, NAN, NAN),
    "atan": (0.0, -0.0, PI / 2, -PI / 2),
    "acot": (PI / 2, PI / 2, 0.0, -0.0),
    "asec": (NAN, NAN, PI / 2, PI / 2),
    "acsc acoth": (NAN, NAN, 0.0, -0.0),
    "cosh": (1.0, 1.0, INF, INF),
    "tanh erf": (0.0, -0.0, 1.0, -1.0),
    "coth": (INF, -INF, 1.0, -1.0),
    "csch acsch": (INF, -INF, 0.0, -0.0),
    "logistic": (0.5, 0.5, 1.0, 0.0),
    "logistic_slope": (0.25, 0.25, 0.0, 0.0),
    "softplus": (math.log(2), math.log(2), INF, 0.0),
    "logcosh": (0.0, 0.0, INF, INF),
    "acosh": (NAN, NAN, INF, NAN),
    "asech": (INF, INF, NAN, NAN),
    "erfc": (1.0, 1.0, 0.0, 2.0),
    "lambertw_lower": (-INF, -INF, NAN, NAN),
}
AT_SPECIAL_POINTS = {name: row for names, row in SPECIAL.items() for name in names.split()}
UNARY = [name for name in measure_ulp.CASES if FUNCTIONS[name].arity == 1]


@cache
def evaluator(name, target):
    kernels = Kernels([name], TARGETS[target].width, TARGETS[target], level=0)
    return lambda *arguments: kernels(name, *arguments)


@cache
def sample(name):
    return measure_ulp.sample(name, 2000)


def spelled(values):
    """Text tells zeros apart, and makes all NaNs equal."""
    return [repr(float(value)) for value in values]


@on_each_target
@pytest.mark.parametrize("name", measure_ulp.CASES)
def test_error_is_within_two_ulp(name, target):
    arguments, values = sample(name)
    error, index = measure_ulp.worst(evaluator(name, target)(*arguments), values)
    assert error <= 2, [x[index] for x in arguments]


@on_each_target
@pytest.mark.parametrize("name", UNARY)
def test_zeros_infinities_and_nan(name, target):
    results = evaluator(name, target)([0.0, -0.0, INF, -INF, NAN])
    assert spelled(results) == spelled([*AT_SPECIAL_POINTS[name], NAN])


@on_each_target
@pytest.mark.parametrize("name", ["pow", "atan2", "hypot"])
def test_special_cases_of_two_arguments_are_those_of_c(name, target):
    special, ordinary = [0.0, -0.0, INF, -INF, NAN], [1.0, -1.0, 0.5, -0.5, 2.0, -3.0, 2.0**53]
    x, y = np.array([*product(special, special + ordinary), *product(ordinary, special)]).T
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x, y)
    assert spelled(evaluator(name, target)(x, y)) == spelled(expected)


@on_each_target
def test_whole_results_are_exact(target):
    n = np.arange(23)
    tens = [float(10 ** int(i)) for i in n]
    assert list(evaluator("log10", target)(tens)) == list(n)
    assert list(evaluator("log2", target)(2.0**n)) == list(n)
    assert list(evaluator("exp2", target)(n)) == list(2**n)
    assert list(evaluator("pow", target)(10, n)) == tens
    assert list(evaluator("cbrt", target)(n**3)) == list(n)
    base, exponent = np.array(list(product(range(-30, 31), range(10)))).T
    assert list(evaluator("pow", target)(base, exponent)) == list(base**exponent)


@on_each_target
@pytest.mark.parametrize(("order", "ulp"), [(1, 6), (2, 10), (5, 30), (12, 300)])
def test_spherical_is_accurate_relative_to_its_envelope(order, ulp, target):
    kernels = Kernels(["spherical"], 2, TARGETS[target], level=0)
    assert measure_ulp.spherical_error(kernels, order, 200) <= ulp


@pytest.mark.parametrize("order", [0, 1, 2, 7])
def test_spherical_of_constant_order_has_the_same_bits(order, monkeypatch):
    def emit(x):
        return FUNCTIONS["spherical"].emit(x.builder.value(order, DOUBLE, x.width), x)

    monkeypatch.setitem(FUNCTIONS, "fixed", Routine(1, emit, 0))
    x = [*np.linspace(-20, 20, 101), 1e300, INF, NAN]
    expected = evaluator("spherical", "host")(order, x)
    assert spelled(Kernels(["fixed"])("fixed", x)) == spelled(expected)
