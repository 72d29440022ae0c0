"""The command from end to end."""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import symad
from symad.command import names
from symad.command.main import main
from symad.command.request import read_request

ROOT = Path(__file__).parents[1]


@pytest.fixture
def run(capsys):
    def run(*argv, status=0):
        try:
            found = main(argv)
        except SystemExit as stop:
            found = stop.code
        out, err = capsys.readouterr()
        assert found == status, err
        return err if status else out

    return run


def values(text):
    """Return the numbers printed after the point, by label."""
    lines = text.split("\nat ")[1].split("\n\n")[0].splitlines()[1:]
    return {label: complex(value) for label, value in (line.split(" = ") for line in lines)}


def test_gradient_then_value_then_verdict(run):
    out = run("sin(x)*y", "--at", "x=1", "y=2")
    assert out.startswith("df/dx = y*cos(x)\ndf/dy = sin(x)\n\nat x = 1.0, y = 2.0\n")
    expected = {"f": 2 * math.sin(1), "df/dx": 2 * math.cos(1), "df/dy": math.sin(1)}
    assert values(out) == pytest.approx(expected, rel=1e-15)
    assert out.splitlines()[-1].startswith("ok")


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        (["-x^2"], "df/dx = -2*x\n"),
        (["--x"], "df/dx = 1\n"),
        (["--", "-x"], "df/dx = -1\n"),
        (["lambda*x*y", "--wrt", "y,lambda"], "df/dy = lambda*x\ndf/dlambda = x*y\n"),
        (["--hessian", "x^3"], "d2f/dxdx = 6*x\n"),
        (["e*E"], "df/dE = exp(1)\n"),
        (["0.1x"], "df/dx = 0.1\n"),
        (["x + exp(2j*x)", "--wrt", "x"], "df/dx = 2*1j*exp(2*1j*x) + 1\n"),
        (["sin(x)", "--latex"], r"\frac{\partial f}{\partial x} = \cos{\left(x \right)}" + "\n"),
    ],
)
def test_closed_forms(run, argv, expected):
    assert run(*argv) == expected


def test_a_negative_value_is_not_an_option(run):
    assert values(run("x^2", "--at", "x", "=", "-pi/2"))["df/dx"] == -math.pi


def test_a_complex_variable(run):
    out = run("|z|^2", "--at", "z=1+2j")
    assert out.startswith("df/dz = 2*z\n")
    assert values(out)["df/dz"] == pytest.approx(2 + 4j)


@pytest.mark.parametrize(
    ("option", "mark"), [("--llvm", "define "), ("--asm", "ret"), ("--c", "#in")]
)
def test_code_replaces_the_closed_form(run, option, mark):
    out = run("x*y^3", option)
    assert mark in out and "df/dx" not in out


def test_a_value_outside_the_domain_is_pointed_out(run):
    assert "not finite" in run("log(x)", "--at", "x=-1")


def test_a_form_too_large_to_write_is_shown_as_steps(run, monkeypatch):
    def refuse(self):
        raise symad.errors.InputValueError("too large")

    monkeypatch.setattr(symad.Function, "expr", property(refuse))
    monkeypatch.setattr(symad.Function, "__repr__", lambda self: "the steps")
    assert run("x^2") == "the steps\n"


@pytest.mark.parametrize(("error", "status"), [(symad.CheckError, 1), (RecursionError, 3)])
def test_a_failure_after_reading_sets_the_status(run, monkeypatch, error, status):
    def fail(*args):
        raise error("the cause")

    monkeypatch.setattr(symad.Function, "check", fail)
    assert "the cause" in run("x^2", "--at", "x=1", status=status)


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ([], "give a formula"),
        (["--at", "x=1", "x^2"], "give a formula first"),
        (["x", "+", "y"], "in quotes"),
        (["x", "--latex", "--c"], "not allowed with"),
        (["x", "--nonsense"], "unexpected '--nonsense'"),
        ([""], "expected a number"),
        (["besselj(x, 2)"], "no closed-form derivative"),
    ],
)
def test_bad_input(run, argv, message):
    assert message in run(*argv, status=2)


def test_a_formula_is_never_executed(run, tmp_path):
    path = tmp_path / "made"
    run(f"open({str(path)!r}, 'w')", status=2)
    assert not path.exists()


CONDITIONS = {"eq", "ne", "lt", "le", "gt", "ge", "and", "or", "xor", "not", "where", "ite"}
NUMERIC = {id(row): name for name, row in names.FUNCTIONS.items() if name not in CONDITIONS}


@pytest.mark.parametrize("name", NUMERIC.values())
def test_each_function_has_the_same_value_for_a_constant_and_a_variable(name):
    """The parser works out constants itself, for `--at` and for its limits."""
    count = min(names.FUNCTIONS[name].counts or [2])
    last = "1.25" if name in ("arcosh", "arcoth", "arcsec", "arccsc") else "0.25"
    call = f"{name}({''.join(f'{n}, ' for n in [3, 2, 1][: count - 1])}{{}})"
    constant = read_request("x", f"x={call.format(last)}", None).point[0]
    request = read_request(call.format("x"), None, None)
    f = symad.Function(request.variables, request.expr)
    assert f(float(last)) == pytest.approx(constant, rel=1e-12)


def test_the_docs_name_every_function():
    words = set(re.findall(r"\w+", (ROOT / "docs/command.md").read_text("utf-8").lower()))
    spelled_by_rule = {
        name for name in names.FUNCTIONS if re.match("a(rc?)?(sin|cos|tan|cot|sec|csc)", name)
    }
    assert {name.lower() for name in names.FUNCTIONS} - spelled_by_rule - words == set()


def test_as_a_module_on_an_ascii_terminal():
    done = subprocess.run(
        [sys.executable, "-m", "symad", "θ²"],
        capture_output=True,
        text=True,
        cwd=ROOT,
        env={**os.environ, "PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "df/d\\u03b8 = 2*\\u03b8\n", "")


def test_version_is_the_installed_one(run, monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", {"symad": "1.2.3"}.get)
    assert run("--version") == "symad 1.2.3\n"
