"""What every model with arrays, recurrences or tables must be able to do."""

import pickle

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import symad
from symad.building import requests


def dense(value):
    return value.toarray() if hasattr(value, "toarray") else np.asarray(value)


def derived(f, kind, wrt, mode):
    request = requests.derivative(f.definition, f.results, kind, wrt)
    return f.from_definition(request, f.built.derived(request, mode))


def differences(f, args, port, step=1e-6):
    """Return the Jacobian by one argument, from central differences."""
    x, columns = np.array(args[port], float), []
    for place in np.ndindex(x.shape):
        move = np.zeros(x.shape)
        move[place] = step
        sides = [dense(f(*args[:port], x + s * move, *args[port + 1 :])) for s in (1, -1)]
        columns.append((sides[0] - sides[1]) / (2 * step))
    return np.stack(columns, -1).reshape(*columns[0].shape, *(x.shape or [1]))


def assert_close(found, expected, rtol=1e-11):
    expected = dense(expected)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1e-3)
    assert dense(found).shape == expected.shape
    assert_allclose(dense(found), expected, rtol=rtol, atol=rtol * scale)


def assert_derivatives(f, args, ports):
    """Compare two orders of derivative, in each mode and form, with differences."""
    for port in ports:
        wrt = f.args[port]
        slopes = f.jacobian(wrt)
        expected = slopes(*args)
        assert_close(expected, differences(f, args, port), 1e-6)
        for mode in ("forward", "reverse"):
            first = derived(f, "jacobian", wrt, mode)
            assert_close(first(*args), expected)
            assert_close(f.hessian(wrt)(*args), derived(first, "jacobian", wrt, mode)(*args), 1e-10)
        assert_close(f.hessian(wrt)(*args), differences(slopes, args, port), 1e-6)
        size = np.size(args[port])
        assert_close(f.jacobian(wrt, sparse=True)(*args), expected.reshape(-1, size))
        rng, shape = np.random.default_rng(port), np.shape(f(*args))
        v, u = rng.normal(size=np.shape(args[port]) or 1), rng.normal(size=shape)
        before, after = args[: port + 1], args[port + 1 :]
        assert_close(f.jvp(wrt)(*before, v, *after), np.tensordot(expected, v, v.ndim))
        assert_close(f.vjp(wrt)(*before, u, *after), np.tensordot(u, expected, u.ndim))


def assert_same_everywhere(f, args):
    """The interpreter, the compiled kernel, a batch over the first argument and a pickle agree."""
    first = f(*args)
    assert_array_equal(f.compile()(*args), first)
    assert_array_equal(pickle.loads(pickle.dumps(f))(*args), first)
    points = np.multiply.outer(args[0], np.linspace(1, 1.05, 75))
    batch = f(points, *args[1:])
    for k in (0, 1, 37, 74):
        assert_array_equal(batch[..., k], f(points[..., k], *args[1:]))


def assert_closed_forms(f, args):
    """`expr` and `steps` can be read back, and give the same numbers."""
    expected = np.asarray(f(*args))
    assert_close(np.reshape(symad.Function(f.args, f.expr)(*args), expected.shape), expected, 1e-10)
    assignments, results = f.steps
    found = symad.Function(f.args, tuple(results), assignments)(*args)
    assert_close(np.reshape(found, expected.shape), expected, 1e-10)
    assert "no closed form" not in repr(f) + f._repr_latex_()
