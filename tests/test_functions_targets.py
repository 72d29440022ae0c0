"""Every function gives the same bits however it is compiled, and agrees with its C expression."""

import ctypes
import dataclasses
import math
import re
import shutil
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from function_loops import HOST, Kernels, loops
from targets import TARGETS, running_on

from symad.codegen import machine
from symad.codegen.functions import FUNCTIONS
from symad.codegen.functions.exponents import scale
from symad.codegen.ir import DOUBLE

# The parts of complex functions differ from one another only in the address that they call.
NAMES = [
    name for name in FUNCTIONS if name[-3:] not in ("_re", "_im") or name.startswith("airyai_")
]
AWKWARD = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    5e-324,
    1e-310,
    1e-20,
    720.0,
    -740.0,
    math.inf,
    -math.inf,
    math.nan,
]


@cache
def arguments(name):
    """Mix ordinary lanes with those that take another path."""
    random = np.random.default_rng(0)
    values = [*random.uniform(-1, 1, 40), *random.uniform(-9, 9, 40), *range(-3, 9), *AWKWARD]
    # Some of SciPy's functions take time in proportion to their arguments.
    values += [] if FUNCTIONS[name].needs_scipy else [1e15, -1e200, 1.7e308]
    return [random.permutation(values) for _ in range(FUNCTIONS[name].arity)]


@cache
def results(width, level, target=HOST):
    kernels = Kernels(NAMES, width, target, level)
    return {name: list(map(repr, kernels(name, *arguments(name)).tolist())) for name in NAMES}


def differing(found):
    return [name for name in NAMES if found[name] != results(1, 0)[name]]


@pytest.mark.parametrize(("width", "level"), [(1, 2), (2, 0), (4, 2), (8, 0), (8, 2), (16, 0)])
def test_bits_do_not_depend_on_width_or_level(width, level):
    assert differing(results(width, level)) == []


@running_on("avx512", "avx2", "neon")
def test_every_cpu_with_fma_gives_the_same_bits(target):
    portable = dataclasses.replace(target, features="")
    assert results(4, 0, target) == results(1, 0, portable)


def test_everything_compiles_for_aarch64():
    target = TARGETS["neon"]
    assert "fmla" in machine.assembly(loops(NAMES, 2, target), target)


@pytest.mark.parametrize(
    ("names", "added"),
    [
        ("sin cos", 0.45),
        ("sinh cosh", 0.25),
        ("tanh sech2", 0.25),
        ("logistic logistic_slope", 0.25),
        ("expm1 exp", 0.25),
        ("tan sec", 0.3),
    ],
)
@pytest.mark.parametrize("target", ["avx512", "avx2", "neon"])
def test_a_value_and_its_derivative_share_their_work(names, added, target):
    builder = TARGETS[target].module().function("f", DOUBLE, [DOUBLE], 4)
    (x,) = builder.parameters
    texts = []
    for name in names.split():
        FUNCTIONS[name].emit(x)
        # Leave out the blocks that only rare lanes reach.
        texts.append(re.sub(r"then\d+:.*?after\d+:", "", str(builder), flags=re.DOTALL))
    first, both = (text.count(" = ") for text in texts)
    # The second may scale its own result by a power of two, which only AVX-512 does in one step.
    other = TARGETS[target].module().function("g", DOUBLE, [DOUBLE] * 2, 4)
    scale(*other.parameters)
    assert both - first < added * first + str(other).count(" = ") - 1
    assert texts[1].count("fdiv") == texts[0].count("fdiv")


def test_scipy_is_imported_by_exactly_the_functions_that_say_so():
    script = """
import sys
sys.modules["scipy"] = None
from symad.codegen.ir import DOUBLE, Module
from symad.codegen.functions import FUNCTIONS
for name, routine in FUNCTIONS.items():
    try:
        routine.emit(*Module(True).function("f", DOUBLE, [DOUBLE] * routine.arity).parameters)
    except ImportError:
        print(name)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.split() == [name for name in FUNCTIONS if FUNCTIONS[name].needs_scipy]


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_c_expressions_agree_with_the_kernels(tmp_path):
    names = [name for name in FUNCTIONS if FUNCTIONS[name].c]
    source = "#include <math.h>\n" + "\n".join(
        f"double c_{name}(double x, double y) {{ return {FUNCTIONS[name].c.format('x', 'y')}; }}"
        for name in names
    )
    command = ["gcc", "-std=c99", "-Werror", "-shared", "-fPIC", "-xc", "-", "-lm", "-of.so"]
    subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)
    library = ctypes.CDLL(str(tmp_path / "f.so"))
    prototype = ctypes.CFUNCTYPE(*[ctypes.c_double] * 3)
    for name in names:
        function = prototype((f"c_{name}", library))
        found = [function(x[0], x[-1]) for x in zip(*arguments(name), strict=True)]
        expected = list(map(float, results(1, 0)[name]))
        assert found == pytest.approx(expected, rel=1e-13, abs=1e-307, nan_ok=True), name
