"""The true value lies within a ball's radius, and the radius is no wider than it need be."""

import ast
import graphlib
from pathlib import Path

import mpmath
import numpy as np
import pytest

import symad
from symad.dual import elementary as e
from symad.dual import special
from symad.dual.balls import Precision
from symad.dual.lanes import Lanes
from symad.dual.primals import private_context

rng = np.random.default_rng(0)
MODEST = rng.uniform(-6, 6, 40)
POSITIVE = 10.0 ** rng.uniform(-300, 300, 40)

# The formula on balls and in mpmath, its operands, and how many bits wide lanes keep.
CASES = {
    "arithmetic": (lambda x: (x * x + 1) / (x - 7), lambda x: (x * x + 1) / (x - 7), POSITIVE, 85),
    "exp": (lambda x: e.exp(x * 1000), lambda x: mpmath.exp(x * 1000), MODEST, 78),
    "expm1": (e.expm1, mpmath.expm1, 10.0 ** rng.uniform(-250, 0, 40), 40),
    "log": (e.log, mpmath.log, POSITIVE, 85),
    "log1p": (e.log1p, mpmath.log1p, POSITIVE**0.8, 40),
    "sqrt": (e.sqrt, mpmath.sqrt, POSITIVE, 80),
    "whole power": (lambda x: e.power(x, -5), lambda x: x**-5, -POSITIVE, 85),
    "power": (lambda x: e.power(abs(x), x), lambda x: abs(x) ** x, MODEST, 85),
    "sin": (e.sin, mpmath.sin, MODEST * 100, 78),
    "cos": (e.cos, mpmath.cos, MODEST, 80),
    "tan": (e.tan, mpmath.tan, MODEST, 80),
    "sinh": (e.sinh, mpmath.sinh, MODEST, 80),
    "cosh": (e.cosh, mpmath.cosh, MODEST, 80),
    "tanh": (e.tanh, mpmath.tanh, MODEST, 80),
    "erf": (lambda x: 1 - special.erf(x), mpmath.erfc, abs(MODEST) + 4, 40),
    "erfc": (special.erfc, mpmath.erfc, abs(MODEST) * 100 + 4, 40),
    "atan": (e.atan, mpmath.atan, MODEST, 45),
    "loggamma": (special.loggamma, mpmath.loggamma, MODEST + 20, 40),
}


@pytest.mark.parametrize("kind", ["doubles", "wide", "mpmath"])
@pytest.mark.parametrize("name", CASES)
def test_the_radius_holds_the_true_value(name, kind):
    formula, reference, operands, bits = CASES[name]
    context = {"doubles": None, "wide": private_context(1200), "mpmath": private_context(160)}[kind]
    precision, count = Precision(context, has_lanes=True), len(operands)
    with np.errstate(all="ignore"):
        if kind == "mpmath":
            balls = [formula(precision.convert(x) / 3) for x in operands.tolist()]
        else:
            lanes = formula(precision.convert(operands.view(Lanes)) / 3)
            balls = lanes.sums(np.arange(count), count)
    with mpmath.workprec(400):
        for x, ball in zip(operands, balls, strict=True):
            true = reference(mpmath.mpf(x) / 3)
            if kind != "doubles" or np.isfinite(ball.radius):  # doubles may overflow
                assert abs(true - mpmath.mpmathify(ball.middle)) <= ball.radius
            if kind == "wide":
                assert ball.radius <= abs(true) * 2.0**-bits


def test_wide_sums_keep_what_cancels():
    terms = np.r_[MODEST * 1e12, 1e-3, -MODEST[::-1] * 1e12].view(Lanes)
    ball = Precision(private_context(1200), has_lanes=True).convert(terms)
    (total,) = ball.sums(np.zeros(len(terms), int), 1)
    assert abs(total.middle - 1e-3) <= total.radius < 1e-16


def test_the_witness_has_no_import_cycle():
    root, imports = Path(symad.__file__).parent, {}
    for path in [*root.glob("dual/*.py"), *root.glob("check/*.py")]:
        found = imports[f"{path.parent.name}.{path.stem}"] = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = ".".join(filter(None, [path.parent.name * (node.level == 1), node.module]))
                found |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
    assert "dual.number" in graphlib.TopologicalSorter(imports).static_order()
