"""CasADi with its generated C compiled by gcc."""

from functools import partial

from benchmarks.peers import with_casadi

JIT = {
    "cse": True,
    "jit": True,
    "compiler": "shell",
    "jit_options": {"compiler": "gcc", "flags": ["-O3", "-march=native", "-fno-math-errno"]},
}

value_and_jacobian = partial(with_casadi.value_and_jacobian, **JIT)
derivative = partial(with_casadi.derivative, **JIT)
