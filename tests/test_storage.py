"""A Function survives pickling exactly, however it was written and however deep it is."""

import copy
import gc
import hashlib
import os
import pickle
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from sympy.codegen.cfunctions import log1p
from sympy.codegen.matrix_nodes import MatrixSolve

import symad
from symad import storage
from symad.building.built import Built

FIXTURE = Path(__file__).parent / "fixtures" / "function_format_1.pickle"
x, y, t = sp.symbols("x y t")
z = sp.Symbol("z", complex=True)
i, j, n = sp.symbols("i j n", integer=True)
a = sp.IndexedBase("a", shape=(n,))
A = sp.MatrixSymbol("A", 2, 2)
q = sp.Function("q", real=True)(t)


class Cube(sp.Function):
    def doit(self, **hints):
        return self.args[0] ** 3


class Scaled(sp.Function):
    def __new__(cls, operand, **options):
        self = super().__new__(cls, operand, **options)
        self.scale = 5
        return self

    def doit(self, **hints):
        return self.scale * self.args[0]


def reloaded(f):
    loaded = pickle.loads(pickle.dumps(f))
    assert loaded is not f
    assert storage.dumps(loaded) == storage.dumps(f)
    return loaded


def bits(found):
    parts = found if isinstance(found, tuple) else [found]
    arrays = [p.toarray() if hasattr(p, "tocsc") else np.asarray(p) for p in parts]
    return [(type(p), v.shape, v.tobytes()) for p, v in zip(parts, arrays, strict=True)]


def nodes(tree):
    return [tree, *(node for arg in tree.args for node in nodes(arg))]


def sealed(payload):
    return b"symad %s %s" % (hashlib.sha256(payload).hexdigest().encode(), payload)


def payload_of(f):
    return storage.dumps(f).split(b" ", 2)[2]


# The stored fixture was made from some of these, so add new trees rather than change them.
TREES = {
    "unevaluated": sp.Add(y, x, x, sp.Mul(1, sp.Pow(2, 3, evaluate=False), x, evaluate=False),
                          sp.sin(0, evaluate=False), sp.UnevaluatedExpr(x) * 2, evaluate=False),
    "numbers": sp.Rational(-7, 3) * x + sp.pi * y + sp.E + sp.EulerGamma * sp.I,
    "huge": x * sp.Rational(7**6000 + 1, 7**6000),
    "floats": sp.Float("0.1", 60) * x - sp.Float(0.1, precision=20) * y + sp.exp(x - 1000.0),
    "zero float": sp.Add(sp.Float(0, 30), x, evaluate=False),
    "piecewise": sp.Piecewise((x, (x > 0) & (y < 1) | sp.Eq(x, y)), (-sp.oo, x < -9), (y, True)),
    "logic": sp.Piecewise((x, sp.Xor(x > 0, y > 3)), (y, sp.Equivalent(x > 1, y > 1)), (2, True)),
    "kinks": sp.Max(x, y, 1) * sp.Min(x, 2) + sp.Heaviside(x) + sp.Abs(y) + sp.Mod(x, 3),
    "special": sp.besselj(1, x) + log1p(y) + sp.atan2(y, x) + sp.KroneckerDelta(x, y),
    "bound": sp.Subs(sp.Derivative(sp.sin(t * y), t), t, x) + sp.Product(x + i, (i, 1, 3)),
    "index": sp.Sum(x * a[sp.Idx("k", n)], (sp.Idx("k", n), 0, n - 1)),
    "time": q * q.diff(t) + sp.Derivative(q**2, t),
    "data": sp.Sum(a[i] * a[j] * x, (j, 0, i), (i, 0, n - 1)),
    "matrices": sp.Trace(A * A.T + A**-1 + x * sp.Identity(2)) + sp.Determinant(A) + A[0, 1],
    "explicit": sp.Trace(sp.MatMul(sp.ImmutableMatrix([[x, 1], [2, y]]), A[:, ::1].T,
                                   sp.ImmutableSparseMatrix([[0, x], [1, 0]]))),
    "own classes": Cube(x) + Scaled(y),
}  # fmt: skip
ARGS = [x, y, [q, q.diff(t)], a, A]
POINT = 0.7, 1.9, [0.3, -2.0], [1.0, 2.0, 4.0], [[2.0, 1.0], [0.5, 3.0]]


@pytest.mark.parametrize("tree", TREES.values(), ids=TREES)
def test_trees_come_back_as_written(tree):
    f = symad.Function(ARGS, tree)
    loaded = reloaded(f)
    (found,) = loaded.definition.outputs[0].entries
    for new, old in zip(nodes(found), nodes(tree), strict=True):
        assert new == old and hash(new) == hash(old) and type(new) == type(old)  # noqa: E721
        assert new.is_commutative == old.is_commutative
    assert bits(loaded(*POINT)) == bits(f(*POINT))
    assert bits(loaded.diff(x)(*POINT)) == bits(f.diff(x)(*POINT))


def test_symbols_keep_their_assumptions_and_identity():
    first, second, p = sp.Dummy("d"), sp.Dummy("d"), sp.Symbol("p", positive=True)
    c = sp.IndexedBase(sp.Symbol("c"), complex=True)
    f = symad.Function([first, second, p, z, c], first * second**2 * p * z * c[0, 1])
    loaded = reloaded(f)
    assert loaded.args == f.args
    assert loaded.diff(second)(2, 3, 5, 1j, [[0, 1j]]) == -60


DERIVATIVES = {
    "diff": lambda f: f.diff(x, 2, y),
    "gradient": lambda f: f.gradient(z, convention="jax"),
    "by data": lambda f: f.gradient(a),
    "sparse": lambda f: f.hessian([x, y], sparse=True),
    "wirtinger": lambda f: f.wirtinger(z),
    "join": lambda f: symad.join(f, symad.join(f.gradient(), f.diff(y).jacobian([x, y]))),
}


@pytest.mark.parametrize("derive", DERIVATIVES.values(), ids=DERIVATIVES)
def test_derivatives_and_steps(derive):
    s = sp.Symbol("s")
    total = sp.Sum(sp.sin(a[i] * x), (i, 0, n - 1)) * s + sp.Abs(z * s) ** 2
    f = derive(symad.Function([x, y, z, a], total, steps=[(s, sp.exp(x * y))]))
    loaded, point = reloaded(f), (0.3, 0.8, 1 - 2j, [1.0, 2.0])
    assert bits(loaded(*point)) == bits(f(*point))
    assert loaded.check(*point).ok


def test_seeds_signature_and_closed_form():
    f = symad.Function([[x, y]], [sp.sin(x * y), x / y]).vjp().jvp([x, y])
    loaded, point = reloaded(f), ([1, 2], [3, 4], [5, 6])
    assert (loaded.expr, loaded.args, loaded.__signature__) == (f.expr, f.args, f.__signature__)
    assert bits(loaded.jacobian()(*point)) == bits(f.jacobian()(*point))


def test_what_was_shared_is_built_once(monkeypatch):
    f = symad.Function([x, y], sp.tanh(x) * y)
    g = symad.Function([x, y], f(x, y) * f(y, x))
    data, models, original = storage.dumps(symad.join(f, f.gradient(), g)), [], Built.from_model
    monkeypatch.setattr(Built, "from_model", lambda g, m: models.append(m) or original(g, m))
    storage.loads(data)
    assert len(models) == 2


@pytest.mark.parametrize(
    ("step", "count"),
    [
        (lambda e: sp.Add(sp.sin(e, evaluate=False), y, evaluate=False), 5000),
        (lambda e: sp.sin(e) + sp.cos(e), 40),
        (symad.Function([x, y], sp.sin(x) + y / 2), 2000),
    ],
    ids=["deep", "shared", "calls"],
)
def test_size_is_linear_and_depth_does_not_matter(step, count):
    e = x
    for _ in range(count):
        e = step(e, y) if isinstance(step, symad.Function) else step(e)
    f = symad.Function([x, y], e).gradient()
    assert len(storage.dumps(f)) < 2000 + 100 * count
    assert bits(reloaded(f)(0.3, 0.2)) == bits(f(0.3, 0.2))


def test_bytes_do_not_depend_on_the_hash_seed():
    code = (
        "import sys, sympy as sp, symad.storage\n"
        "v = sp.symbols('v:6', positive=True, finite=True)\n"
        "e = sp.Piecewise((sp.Max(*v), sp.Xor(*(s > 1 for s in v))), (sum(v), True))\n"
        "sys.stdout.buffer.write(symad.storage.dumps(symad.Function(v, e).gradient()))"
    )
    runs = [
        subprocess.Popen(
            [sys.executable, "-c", code],
            env={**os.environ, "PYTHONHASHSEED": seed},
            cwd=Path(symad.__file__).parents[1],
            stdout=subprocess.PIPE,
        )
        for seed in "12"
    ]
    first, second = (run.communicate()[0] for run in runs)
    assert first == second != b""


def test_recent_functions_are_reused_and_old_ones_are_freed():
    data = pickle.dumps(symad.Function(x, x**5))
    reference = weakref.ref(pickle.loads(data).caller)
    assert pickle.loads(data).caller is reference()
    for k in range(16):
        reloaded(symad.Function(x, x + k + 1000))
    gc.collect()
    assert reference() is None


def test_dumped_bytes_are_kept_only_as_long_as_the_function():
    f = symad.Function(x, x**7)
    assert storage.dumps(f) is storage.dumps(f)
    reference = weakref.ref(f)
    del f
    assert reference() is None


def test_copies():
    f = symad.Function(x, x**3).diff(x)
    assert copy.deepcopy({"f": f})["f"](2) == copy.copy(f)(2) == 12


def test_an_expression_that_calls_a_function_pickles():
    call = pickle.loads(pickle.dumps(2 * symad.Function(x, x**3)(y + 1)))
    assert symad.Function(y, call)(1) == 16


def test_any_damage_is_noticed():
    data = storage.dumps(symad.Function(x, 2.5 * x))
    flipped = [data[:k] + bytes([data[k] ^ 1]) + data[k + 1 :] for k in range(len(data))]
    for damaged in [*flipped, data[:-1], data[:20], data + b" ", b""]:
        with pytest.raises(symad.SymadError, match="damaged or incomplete"):
            storage.loads(damaged)


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        (b"1 [", b"2 [", NotImplementedError, "newer symad, in format 2.*Upgrade"),
        (b'"tuple"', b'"other"', ValueError, "Row .* cannot be read"),
        (b'"Cube"', b'"Gone"', ValueError, "Gone, which this process cannot import"),
        (b'"Cube"', b'"sealed"', ValueError, "sealed, which this process cannot import"),
    ],
)
def test_whole_data_that_cannot_be_read(old, new, error, message):
    payload = payload_of(symad.Function(x, Cube(x)))
    with pytest.raises(error, match=message) as caught:
        storage.loads(sealed(payload.replace(old, new, 1)))
    assert isinstance(caught.value, symad.SymadError)


def test_what_cannot_be_stored_is_refused_at_once():
    from sympy.physics.vector import ReferenceFrame

    class Local(Cube):
        pass

    coordinate = ReferenceFrame("N")[0]
    with pytest.raises(symad.SymadError, match="Local.*top level of a module"):
        pickle.dumps(symad.Function(x, Local(x)))
    with pytest.raises(symad.SymadError, match="holds a ReferenceFrame"):
        pickle.dumps(symad.Function(coordinate, coordinate**2))
    with pytest.raises(symad.SymadError, match="takes a Function"):
        storage.dumps(x)
    with pytest.raises(symad.SymadError, match="not a str"):
        storage.loads("symad")


def fixture_function():
    """Return what the stored fixture was made from. The file itself must never be rewritten."""
    d, s = sp.Dummy("d", dummy_index=12345, positive=True), sp.Symbol("s")
    inner = symad.Function([t], [sp.tanh(t), t**3]).diff(t)
    args = [[x, y], d, z, [q, q.diff(t)], a, A]
    names = ["unevaluated", "floats", "piecewise", "logic", "kinks", "bound", "index", "time"]
    terms = [TREES[name] for name in [*names, "data", "matrices", "explicit"]]
    terms += [inner(s)[1] * log1p(d), sp.pi * sp.Abs(z + sp.I / 3) ** 2 * sp.sqrt(d)]
    f = symad.Function(args, sp.Add(*terms, evaluate=False), steps=[(s, sp.cos(x * y))])
    g = symad.Function(args, MatrixSolve(A, sp.ImmutableMatrix([x, d])))
    parts = f, f.gradient(z, convention="jax"), f.gradient(a), f.diff(x, d), f.wirtinger(z)
    return symad.join(*parts, g, g.jacobian([x, y, d], sparse=True)).jvp([x, d])


def test_stored_fixture_opens():
    stored, fresh = pickle.loads(FIXTURE.read_bytes()), fixture_function()
    point = [0.7, 1.9], 1.5, [1.0, -2.0], 1 + 2j, *POINT[2:]
    assert stored.args == fresh.args
    for found, expected in zip(stored(*point), fresh(*point), strict=True):
        found, expected = (v.toarray() if hasattr(v, "tocsc") else v for v in (found, expected))
        np.testing.assert_allclose(found, expected, rtol=1e-12)
    assert stored.check(*point).ok


def test_copies_share_their_code_and_not_their_attributes():
    f = symad.Function(x, x**3)
    f.notes = [1]
    twin = copy.deepcopy(f)
    twin.notes.append(2)
    assert (f.notes, twin.notes, twin(2)) == ([1], [1, 2], 8)
    assert twin.caller is f.caller


def test_a_subclass_pickles():
    assert pickle.loads(pickle.dumps(type("Own", (symad.Function,), {})(x, x**3)))(2) == 8


def test_a_class_that_is_changed_or_defined_again(monkeypatch):
    def define(factor):
        members = {"doit": lambda self, **_: self.factor * self.args[0], "factor": factor}
        kind = type(sp.Function)("Law", (sp.Function,), {**members, "__module__": __name__})
        monkeypatch.setitem(globals(), "Law", kind)
        return kind

    old = symad.Function(x, define(1)(x))
    assert reloaded(old)(3) == 3
    law = define(2)
    assert reloaded(symad.Function(x, law(x)))(3) == 6
    law.factor = 5
    assert reloaded(symad.Function(x, law(x)))(3) == 15
    with pytest.raises(symad.SymadError, match="not found under that name"):
        pickle.dumps(old)


def test_editing_what_a_function_gives_or_was_given_changes_nothing():
    args, outputs = [[x, y]], sp.Matrix([x * y, y])
    f = symad.Function(args, outputs)
    args[0].reverse()
    outputs[0] = 0
    g, both = f.jacobian(), symad.join(f, f)
    g.expr[0, 0] = both.expr[1][0] = g.args[0][0] = g.steps[1][0] = 0
    g.sparsity.data[:] = False
    assert g.expr[0, 0] == g.steps[1][0] == y and both.expr[1][0] == x * y
    assert g.args == ([x, y],) and g.sparsity.sum() == 3
    assert reloaded(f)([2, 3]).tolist() == [6, 3]
