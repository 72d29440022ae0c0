"""The size of closed forms, beside SymPy's. Nothing here is timed."""

from statistics import geometric_mean

import sympy as sp
from sympy import asin, atan, cos, erf, exp, log, pi, sin, sqrt, tan, tanh

import symad
from benchmarks.harness.bench import Bench
from benchmarks.harness.tables import show
from benchmarks.models import classic, fields
from benchmarks.peers import with_lambdify, with_symad

x, a, b, n = sp.symbols("x a b n")
TEXTBOOK = [
    *(x**n, x**x, a**x, x * log(x) - x, x**2 * exp(-x)),
    *(sin(x) * cos(x), sin(x) / x, tan(x), tanh(x), log(cos(x))),
    *((x - 1) / (x + 1), a * x / (b + x), x / sqrt(1 + x**2), sqrt(1 - x**2), asin(x / a)),
    *(atan(1 / x), 1 / (1 + exp(-x)), log(x + sqrt(x**2 + 1)), abs(x) * erf(x)),
    exp(-((x - a) ** 2) / (2 * b**2)) / (b * sqrt(2 * pi)),
]


def operations(steps: tuple[list, list]) -> int:
    assignments, results = steps
    return sum(map(sp.count_ops, [*(value for _, value in assignments), *results]))


def run(bench: Bench) -> None:
    lines, ratios = [], []
    for name, job in bench.models(classic.MODELS + fields.MODELS):
        ours = operations(with_symad.function(job).jacobian(job.wrt).steps)
        theirs = operations(sp.cse(with_lambdify.jacobian(job)))
        ratios.append(ours / theirs)
        lines.append([name, str(ours), str(theirs), f"{ratios[-1]:.2f}"])
    if ratios:
        lines.append(["**geometric mean**", "", "", f"{geometric_mean(ratios):.2f}"])
        show(
            "Operations in the Jacobian's steps",
            ["", "symad", "diff + cse", "symad / SymPy"],
            lines,
        )
    if bench.wants("textbook"):
        heads = ["f", "symad.diff", "operations", "sympy.diff", "operations", "simplified"]
        show("Textbook derivatives by x", heads, [textbook_line(bench, f) for f in TEXTBOOK])


def textbook_line(bench: Bench, f: sp.Expr) -> list[str]:
    ours, theirs = symad.diff(f, x), sp.diff(f, x)
    # SymPy can evaluate its derivative of Abs only once it knows that x is real.
    real = sp.Symbol("x", real=True)
    point = {real: 0.3, a: 1.7, b: 0.6, n: 2.5}
    values = [form.subs(x, real).doit().evalf(subs=point) for form in (ours, theirs)]
    differs = not abs(values[0] - values[1]) <= 1e-12 * abs(values[1])
    bench.faults += differs
    text = f"`{ours}`" + " **MISMATCH**" * differs
    counts = [str(sp.count_ops(form)) for form in (ours, theirs, sp.simplify(theirs))]
    return [f"`{f}`", text, counts[0], f"`{theirs}`", *counts[1:]]
