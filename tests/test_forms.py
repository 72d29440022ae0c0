"""Canonical signs, readable closed forms, steps and display."""

import os
import random
import re
import statistics
import subprocess
import sys

import pytest
import sympy as sp
from random_expressions import PARTIAL, SMOOTH, expression, scatter_signs
from sympy import Abs, Derivative, Piecewise, Subs, cos, exp, log, pi, sin, sqrt

import symad
from benchmarks.models import classic, fields

SMALL_MODELS = [classic.rosenbrock, classic.two_peaks, classic.black_scholes, classic.robot_arm]
SMALL_MODELS += [classic.reprojection, fields.three_body, fields.transistor, fields.wilson_mixture]
SMALL_MODELS += [fields.hodgkin_huxley, fields.nested_ces, fields.great_circle, fields.rigid_body]
a, b, x, y, z = SYMBOLS = sp.symbols("a b x y z")


def times(*factors):
    return sp.Mul(*factors, evaluate=False)


def minus(e, count=1):
    return times(-1, minus(e, count - 1)) if count else sp.sympify(e)


def test_chains_of_negations():
    assert symad.diff(minus(x, 3), x) == -1
    assert str(symad.canonical(minus(sp.Add(minus(a), b, evaluate=False)))) == "a - b"
    assert symad.Function(x, times(minus(1, 3), minus(x, 3))).gradient().expr == sp.Matrix([1])
    tangle = sp.Add(
        times(-2, minus(x, 3), minus(y)), minus(times(1, minus(y), minus(x, 2))), evaluate=False
    )
    g = symad.Function([x, y], tangle).gradient()
    assert g.expr == sp.Matrix([-y, -x]) and g(3, 4).tolist() == [-4, -3]
    negations = dict(re.findall(r"(%\w+) = fneg .* (%\w+)\n", g.source("llvm").split("define")[1]))
    assert len(negations) == 2 and not negations.keys() & negations.values()


@pytest.mark.parametrize("seed", range(80))
def test_scattered_signs_do_not_show(seed):
    rng = random.Random(seed)
    expr = expression(rng, SYMBOLS, 4, SMOOTH + PARTIAL)
    form, scattered = symad.canonical(expr), scatter_signs(rng, expr)
    assert symad.canonical(scattered) == form == symad.canonical(form)
    first, second = (symad.Function(SYMBOLS, e).gradient([x, y]) for e in (expr, scattered))
    assert first.steps == second.steps and first.expr == second.expr == symad.canonical(first.expr)
    assert not re.search(r"--|-\(-[a-z]\)[^*]|\+ -|(?<![\w.])1\*", f"{form} {first} {first.steps}")


def test_forms_do_not_depend_on_the_hash_seed():
    script = (
        "import sympy as sp, symad; a, b, c = sp.symbols('a b c');"
        "e = sp.sin(c - a*b)*(b - a)**3/(c - b) + sp.Max(a, b - c);"
        "f = symad.Function([a, b, c], e).hessian();"
        "print(f.expr, f.steps, f.source())"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1


TEXTBOOK = {
    x / (1 + x): 1 / (x + 1) ** 2,
    x * exp(x): (x + 1) * exp(x),
    x**x: x**x * (log(x) + 1),
    x**y: y * x ** (y - 1),
    x * log(x) - x: log(x),
    (x - 1) / (x + 1): 2 / (x + 1) ** 2,
    x / sqrt(1 + x**2): (x**2 + 1) ** sp.Rational(-3, 2),
    sqrt(1 - x**2): -x / sqrt(1 - x**2),
    (1 - x) * exp(-x): (x - 2) * exp(-x),
    1 / (1 + exp(-x)): exp(-x) / (1 + exp(-x)) ** 2,
    log(1 + exp(x)): exp(x) / (exp(x) + 1),
    sin(pi * x) / 3: pi * cos(pi * x) / 3,
    sp.tanh(x): sp.sech(x) ** 2,
    sp.asin(x): 1 / sqrt(1 - x**2),
    sp.atan2(y, x): -y / (x**2 + y**2),
    sp.erf(x): 2 * exp(-(x**2)) / sqrt(pi),
    (a * x + b) ** 5: 5 * a * (a * x + b) ** 4,
    Abs(x): sp.sign(x),
    sp.Max(x, y): sp.Heaviside(x - y),
    Piecewise((x**2, x > 0), (-x, x > -1), (0, True)): Piecewise(
        (2 * x, x > 0), (-1, x > -1), (0, True)
    ),
}


@pytest.mark.parametrize("expr", TEXTBOOK, ids=str)
def test_textbook_derivative(expr):
    assert symad.diff(expr, x) == TEXTBOOK[expr]
    assert sp.count_ops(TEXTBOOK[expr]) <= sp.count_ops(sp.diff(expr, x))


def operations(steps):
    return sum(sp.count_ops(e) for e in [*(value for _, value in steps[0]), *steps[1]])


def test_steps_are_shorter_than_sympys():
    ratios = []
    for workload in (make() for make in SMALL_MODELS):
        theirs = sp.cse([sp.diff(e, v) for e in workload.outputs for v in workload.wrt])
        f = symad.Function([workload.wrt, workload.params], workload.outputs)
        ratios.append(operations(f.jacobian(workload.wrt).steps) / operations(theirs))
    assert max(ratios) <= 1 and statistics.geometric_mean(ratios) <= 0.8


def test_zero_over_zero_is_not_zero():
    assert symad.Function(x, Subs(sin(x * y) / y, y, 0)).expr is sp.nan


def test_a_coefficient_beyond_doubles_stays_exact():
    tiny = sp.Rational(1, 10**6000)
    assert symad.Function(x, tiny * sin(x)).diff(x).expr == tiny * cos(x)
    assert "e+5000" in str(symad.Function(x, 10**5000 * x))


def test_sympys_other_functions_and_relations_keep_their_form():
    assert symad.diff(sp.fresnels(x), x) == sin(pi * x**2 / 2)
    assert symad.diff(sp.DiracDelta(x), x) == sp.DiracDelta(x, 1)
    assert symad.canonical(x < minus(y, 2)) == (x < y)


def test_step_names_do_not_clash_with_the_users():
    x0, x1 = sp.symbols("x0 x1")
    assignments, _ = symad.Function([x0, x1], sin(x0 * x1)).gradient().steps
    assert [str(name) for name, _ in assignments] == ["t0"]


def test_a_cotangent_does_not_take_the_name_of_a_length():
    u, i = sp.symbols("u i")
    data = sp.IndexedBase("data", shape=(u,))
    g = symad.Function([data, x], x * sp.Sum(data[i], (i, 0, u - 1)) / u).vjp(x)
    assert symad.Function(g.args, g.expr)([1, 2], 3, 5).tolist() == [7.5]


def test_undefined_functions_and_matrices_in_diff():
    g = sp.Function("g")
    assert symad.diff(x * g(x), x) == x * g(x).diff(x) + g(x)
    assert symad.diff(sp.Matrix([x**2, y]), x, 2) == sp.Matrix([2, 0])


@pytest.mark.parametrize("outer", [sp.Matrix, sp.ImmutableMatrix, sp.Array])
@pytest.mark.parametrize("inner", [sp.Matrix, sp.Array])
def test_diff_of_an_array_by_an_array_is_laid_out_as_in_sympy(outer, inner):
    expr, by = outer([x * y, x**2, y]), inner([x, y])
    assert symad.diff(expr, by) == sp.diff(expr, by)


@pytest.mark.parametrize("variables", [(), (2,), (x,)])
def test_diff_never_evaluates_text(variables, capsys):
    with pytest.raises(symad.SymadError, match="never evaluates text"):
        symad.diff(["print('ran') or x"], *variables)
    assert capsys.readouterr().out == ""


def test_diff_takes_the_sides_of_an_equation_only():
    assert symad.diff(sp.Eq(x**2, x * y), x) == sp.Eq(2 * x, y)
    assert symad.diff(x**2 > y, x) == symad.Function([x, y], x**2 > y).diff(x).expr == 0


def test_each_kind_of_argument_is_shown():
    args = [x, sp.symbols("p:5"), sp.MatrixSymbol("M", 2, 2), sp.IndexedBase("c", shape=())]
    assert str(symad.Function(args, x)) == "f(x, [p0, p1, p2, p3, ...], M, c) = x"


def test_names_stay_text_in_latex():
    names = sp.Symbol(r"$\input{x}<b>"), sp.Symbol(r"\theta_{1}")
    text = symad.Function(names, names[0] * names[1])._repr_latex_()
    assert (
        text.count("$") == 2 and r"\input" not in text and "<" not in text and r"\theta_{1}" in text
    )


def D(body, variable, at):
    return Subs(Derivative(body, variable), variable, at)


@pytest.mark.parametrize(
    ("expr", "at", "expected"),
    [
        (x * D(x + y, y, 1), 1, 1),
        (D(sin(x * y), y, 1), 0.5, cos(0.5) - 0.5 * sin(0.5)),
        (D(D(x * y**2 * z**2, z, 1), y, x), 1.5, 12),
        (D(x, y, x), 1, 0),
        (x * D(x**3, x, 2 * x), 1, 36),
        (Derivative(x * Derivative(x**4, x), x), 2, 192),
    ],
    ids=str,
)
def test_derivative_and_subs_nodes(expr, at, expected):
    g = symad.Function(x, expr).diff(x)
    assert g(at) == pytest.approx(float(expected)) == float(g.expr.subs(x, at))
    assert g.check(at).ok
