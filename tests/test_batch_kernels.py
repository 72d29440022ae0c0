"""A batch kernel overlaps several vectors, and gives each point the bits that it has alone."""

import random

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_array_equal
from random_expressions import PARTIAL, SMOOTH, expression
from targets import TARGETS, running_on

import symad
from symad.calling.ports import lower
from symad.codegen.executable import Executable
from symad.codegen.functions import FUNCTIONS
from symad.codegen.ir import DOUBLE
from symad.codegen.runtime.layout import LARGE_RESULT

x, y, z = X = sp.symbols("x y z", real=True)
# These take the rare paths of sin, pow, atan2 and lengths.
RARE = [0.0, -2.0, 1e15, 1e200, 1e-200, 1.7e308, np.inf, np.nan]
CHAIN = sp.sin(sp.atan2(x**y, sp.cos(z)) * sp.sqrt(x**2 + z**2) * x) ** z + sp.erf(y) * sp.tan(y)


def points(count, seed=0):
    numbers = np.random.default_rng(seed)
    usual = numbers.uniform(0.2, 2, (3, count))
    return np.where(numbers.random(usual.shape) < 0.04, numbers.choice(RARE, usual.shape), usual)


def jacobian_entry(outputs, target):
    f = symad.Function(X, outputs).jacobian()
    program = lower(f.definition.arguments, f.built, target.width).program
    executable = Executable(program, {}, ValueError, target)
    executable.optimise()
    return executable.entry(None, None)


@running_on()
@pytest.mark.parametrize("seed", range(6))
def test_rare_lanes_leave_their_neighbours_alone(target, seed):
    rng = random.Random(seed)
    outputs = [CHAIN, *(expression(rng, X, 4, SMOOTH + PARTIAL) for _ in range(seed))]
    entry, batch = jacobian_entry(outputs, target), points(300, seed)
    assert_array_equal(entry(*batch), np.stack([entry(*point) for point in batch.T], axis=-1))


@running_on()
@pytest.mark.parametrize("layout", ["packed", "strided", "fixed"])
def test_every_short_length_writes_its_own_points_and_no_others(layout, target):
    entry, batch = jacobian_entry([CHAIN], target), points(150)
    if layout == "fixed":
        batch[1] = 0.7
    batch = np.asfortranarray(batch) if layout == "strided" else batch
    expected = np.stack([entry(*point) for point in batch.T], axis=-1)
    for count in [*range(1, 70), 127, 128, 140]:
        start = count % 9
        whole, part = np.full((1, 3, 150), -7.0), slice(start, start + count)
        a, b, c = batch[:, part]
        entry(a, 0.7 if layout == "fixed" else b, c, out=whole[..., part])
        assert_array_equal(whole[..., part], expected[..., part])
        assert (np.delete(whole, part, axis=-1) == -7).all()


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if FUNCTIONS[name].is_inline])
@pytest.mark.parametrize("target", ["avx512", "avx2"])
def test_an_inline_routine_can_be_reordered(name, target):
    b = TARGETS[target].module().function("f", DOUBLE, [DOUBLE] * FUNCTIONS[name].arity, 4)
    with b.captured() as pieces:
        FUNCTIONS[name].emit(*b.parameters)
    assert all(piece[-1][0] for piece in pieces)
    assert not [piece for piece in pieces if len(piece) == 1 and piece[0][1] == "external"]


@running_on()
@pytest.mark.parametrize("rows", [4, 40])
def test_a_streamed_result_has_the_same_bits(target, rows):
    entry = jacobian_entry([CHAIN * (k + 1) for k in range(rows)], target)
    batch = points(1000)
    repeats = LARGE_RESULT // (rows * 3 * 8 * 1000) + 1
    assert_array_equal(entry(*np.tile(batch, repeats)), np.tile(entry(*batch), repeats))
