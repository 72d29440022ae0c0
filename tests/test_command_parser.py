"""What the command's parser reads, and what it refuses."""

import random
import time

import pytest
import sympy as sp

from symad.command import names
from symad.command.parser import MAX_DEPTH, parse_formula
from symad.command.request import read_request
from symad.errors import SymadError

x, y, k = sp.symbols("x y k")
gamma, beta, lam, E, I, S, N = sp.symbols("gamma beta lambda E I S N")  # noqa: E741
RAMP = sp.Piecewise((x, x > 0), (0, True))

READINGS = {
    "x^2 + y**3": x**2 + y**3,
    "-x^2": -(x**2),
    "2^-x": 2**-x,
    "x^y^2": x ** (y**2),
    "x - y - 1": x - y - 1,
    "x/y/2": x / y / 2,
    "x/2*y": x * y / 2,
    "--x": x,
    "2x": 2 * x,
    "2 sin(x)cos(y)": 2 * sp.sin(x) * sp.cos(y),
    "3x^2y": 3 * x**2 * y,
    "(x+1)(x-1)": (x + 1) * (x - 1),
    "1e-3x + .5 + 1_000": 0.001 * x + 1000.5,
    "2e^x": 2 * sp.exp(x),
    "e^{-x} sin x": sp.exp(-x) * sp.sin(x),
    "sin x cos y": sp.sin(x) * sp.cos(y),
    "sin^2(x) + cos²y": sp.sin(x) ** 2 + sp.cos(y) ** 2,
    "ln(x) + arctan(y) + ARSINH(x)": sp.log(x) + sp.atan(y) + sp.asinh(x),
    "Sin[x]": sp.sin(x),
    "Log[2, x]": sp.log(x) / sp.log(2),
    "Log(x, 2)": sp.log(x) / sp.log(2),
    "ArcTan[x, y]": sp.atan2(y, x),
    "Gamma[y, x]": sp.uppergamma(y, x),
    "LambertW[-1, -x/9]": sp.LambertW(-x / 9, -1),
    "log(x, 2)": sp.log(x) / sp.log(2),
    "ln|x|": sp.log(abs(x)),
    "2|x| + ||y| - 1|": 2 * abs(x) + abs(abs(y) - 1),
    "max(x, y, 0)": sp.Max(x, y, 0),
    "x!^2": sp.factorial(x) ** 2,
    "np.sin(np.pi*x) + sp.E": sp.sin(sp.pi * x) + sp.E,
    "−2·x × y ÷ 3": -2 * x * y / 3,
    "x² + y⁻¹": x**2 + 1 / y,
    "√x/2 + √(x+y)": sp.sqrt(x) / 2 + sp.sqrt(x + y),
    "2πx": 2 * sp.pi * x,
    "α*θ₁ + 𝑥": sp.Symbol("α") * sp.Symbol("θ1") + x,
    "gamma beta + lambda*gamma(x)": gamma * beta + lam * sp.gamma(x),
    "E*I + S/N": E * I + S / N,
    "2j*x": 2 * sp.I * x,
    "sigmoid(x)": 1 / (1 + sp.exp(-x)),
    "f(x) = x*y": x * y,
    "y = x^2": x**2,
    "where(x > 0, x, 0)": RAMP,
    "x if x > 0 else 0": RAMP,
    "Piecewise((x, x > 0), (0, True))": RAMP,
    "(x ≥ 0)*y": y * sp.Piecewise((1, x >= 0), (0, True)),
    "where(0 < x < 1, x, y)": sp.Piecewise((x, (x > 0) & (x < 1)), (y, True)),
    "where((x>1) | ~(y!=0), x, y)": sp.Piecewise((x, (x > 1) | sp.Eq(y, 0)), (y, True)),
    "Sum(x^k/k!, (k, 0, 2))": 1 + x + x**2 / 2,
}


@pytest.mark.parametrize("text", READINGS)
def test_reads_what_people_type(text):
    assert parse_formula(text).expr.doit() == READINGS[text]


# The caret belongs under the first character of the second item.
REFUSALS = [
    ("1/2", "x", "above or below"),
    ("e^2", "x", "in the exponent"),
    ("sin x", "^2", "part of the argument"),
    ("sin 2", "x", "part of the argument"),
    ("√2", "x", "part of the argument"),
    ("sin", "^-1(x)", "asin"),
    ("x*1", ",5", "1.5"),
    ("x ", "2", "operator is missing"),
    ("2*", "sine(x)", "Did you mean sin"),
    ("", "x[0]", "not a known function"),
    ("log", "[2, x]", "Mathematica's arguments or SymPy's"),
    ("ArcTan2", "[x, y]", "Mathematica's arguments or SymPy's"),
    ("Root", "[x, 3]", "Mathematica's arguments or SymPy's"),
    ("y*", "(x + 1", "never closed"),
    ("(x", "]", "unexpected"),
    ("x +", "", "expected a number"),
    ("x^2 ", "= 4", "=="),
    ("x ", "% 2", "mod"),
    ("x", "!!", "double factorial"),
    ("", "atan2(x)", "2 arguments"),
    ("", "np.sinc(x)", "pi\\*x"),
    ("", "x > 0", "condition"),
    ("", "where(x, 1, 2)", "condition"),
    ("x", "/0", "finite"),
    ("x + ", "inf", "finite"),
    ("", "__import__('os')", "cannot read"),
    ("x*9^9", "^9^9", "range of doubles"),
    ("x*100000000", "!", "at most 1,000"),
    ("x*", "1e999999999", "range of doubles"),
    ("x*", "1e-999999999", "range of doubles"),
    ("(2x)", "^(10^9)", "digits"),
    ("", "chebyshevt(1e-320, 9)", "whole number"),
    ("x*99999", "^(99999^True)", "range of doubles"),
    ("", "besseli(-99, 2)", "at least 0.001"),
    ("", "legendre(10^6, x)", "at most 100"),
    ("", "Sum(x^k, (k, 1, 10^9))", "operations"),
]


@pytest.mark.parametrize(("before", "after", "message"), REFUSALS)
def test_refusal_points_at_the_place(before, after, message):
    with pytest.raises(SymadError, match=message) as caught:
        parse_formula(before + after)
    assert str(caught.value).splitlines()[-2:] == [f"  {before}{after}", f"  {' ' * len(before)}^"]


@pytest.mark.parametrize("opening", ["(", "sin(", "-", "x^", "|", "sin ", "not ", "1 if x>0 else "])
def test_deep_nesting_is_refused(opening):
    with pytest.raises(SymadError, match="nested deeper"):
        parse_formula(opening * 500 + "x")


def test_the_stated_depth_and_length_are_reached():
    assert parse_formula("sin(" * MAX_DEPTH + "x" + ")" * MAX_DEPTH).expr.count(sp.sin) == MAX_DEPTH
    assert parse_formula("x" + "+x" * 4999).expr.doit() == 5000 * x
    with pytest.raises(SymadError, match="limit is 10,000"):
        parse_formula("x" + "+x" * 5000)


@pytest.mark.parametrize("at", ["x=1 y=-2", "x=1,y=-2", "y = -2; x = 2/2", "x=sin(pi/2), y=−2,"])
def test_spellings_of_a_point(at):
    assert read_request("x*y", at, None).point == [1.0, -2.0]


@pytest.mark.parametrize(("text", "value"), [("1+2j", 1 + 2j), ("1-i", 1 - 1j), ("3+0j", 3)])
def test_a_complex_value_makes_its_variable_complex(text, value):
    request = read_request("x*z", f"x=1 z={text}", None)
    assert request.point == [1, value]
    assert [variable.is_complex for variable in request.variables] == [None, True]


def test_e_is_a_constant_until_it_is_named():
    e = sp.Symbol("e")
    assert read_request("e*x", None, None).variables == [x]
    assert read_request("e*x", "e=1 x=2", None).variables == [e, x]
    assert read_request("e*x", None, "e").wrt == [e]
    assert read_request("f(e) = e*x", None, None).wrt == [e]


def test_the_body_of_a_sum_is_not_evaluated_to_find_its_variables():
    assert read_request("Sum(where(k > 2j, x, y), (k, 0, 2))", None, None).variables == [x, y]


def test_order_of_variables():
    assert str(read_request("x10 + x2 + B + a", None, None).wrt) == "[a, B, x2, x10]"
    assert read_request("f(y, x) = k*x*y", None, None).wrt == [y, x]
    assert read_request("k*x*y", None, "y, k").wrt == [y, k]


@pytest.mark.parametrize(
    ("text", "at", "wrt", "message"),
    [
        ("x*y", "x=1", None, "no value for y"),
        ("exp(I*x)", "x=1", None, "imaginary unit is 1j"),
        ("xy", "x=1 y=2", None, "no variable x, y; it has xy"),
        ("x", "1", None, "name=value"),
        ("x", "x=", None, "expected a number"),
        ("x", "x=1,5", None, "1.5"),
        ("x", "x=1 x=2", None, "already"),
        ("x", "x=y", None, "not a known constant"),
        ("x", None, "y", "no variable y"),
        ("x", None, "x x", "already"),
        ("x", None, "2", "takes names"),
        ("2", None, None, "no variable"),
    ],
)
def test_bad_requests(text, at, wrt, message):
    with pytest.raises(SymadError, match=message):
        read_request(text, at, wrt)


ATOMS = [*"xykeI0129", "pi", "-1", "99", "1000", "0.5", "1e308", "1e-320", "2j", "True", "7" * 21]
SIGNS = [*"+-*/^<>|&!,=()[]√²⁻ .\\'é½\0", "**", "==", " if ", " else ", " or ", "np.", "sin "]


def random_formula(rng, depth):
    """Return text that is mostly well formed, so that it reaches past the first token."""
    roll = rng.random()
    if depth == 0 or roll < 0.15:
        return rng.choice(ATOMS)
    a, b, c, d = (random_formula(rng, rng.randrange(depth)) for _ in range(4))
    if roll < 0.5:
        name, callee = rng.choice(list(names.FUNCTIONS.items()))
        return f"{name}({', '.join([a, b, c, d][: rng.choice(callee.counts or (1, 2, 3))])})"
    if roll < 0.85:
        return f"({a}{rng.choice('+-*/^^')}{b})"
    if roll < 0.92:
        return rng.choice([f"where({a}<{b} or {c}=={d},{c},{d})", f"Sum({a},(k,0,{b}))", f"|{a}|!"])
    cut = rng.randrange(len(a) + 1)
    return a[:cut] + rng.choice(SIGNS) + a[cut + rng.randrange(2) :]


def fuzz(seed, count):
    """Return how many of `count` random requests were read; the others must be refused cleanly."""
    rng, read = random.Random(seed), 0
    for _ in range(count):
        text = "x+" + random_formula(rng, 5)
        at = f"x={random_formula(rng, 2)}" if rng.random() < 0.2 else None
        start = time.process_time()
        try:
            read_request(text, at, None)
            read += 1
        except SymadError:
            pass
        except Exception as error:
            raise AssertionError(f"{text!r} at {at!r}") from error
        assert time.process_time() - start < 2, (text, at)
    return read


def test_fuzz_gives_a_result_or_a_clear_error_quickly():
    assert 300 < fuzz(seed=0, count=1500) < 1400
