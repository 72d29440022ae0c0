"""`scipy.integrate.quad` on pointers to C, compiled by gcc: one call for each value and slope."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import sympy as sp
from scipy import LowLevelCallable, integrate

from benchmarks.harness.trial import Trial
from benchmarks.models.solving import Quadrature


def _compiled(job: Quadrature, trees: list[sp.Expr]) -> ctypes.CDLL:
    given = "".join(f"double {p} = ((double *)p)[{k}]; " for k, p in enumerate(job.parameters))
    source = "#include <math.h>\n" + "".join(
        f"double f{k}(double x, void *p) {{ {given}return {sp.ccode(tree)}; }}\n"
        for k, tree in enumerate(trees)
    )
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "f.c")).write_text(source)
        library = path.with_suffix(".so")
        flags = "-O3", "-march=native", "-fno-math-errno", "-shared", "-fPIC"
        subprocess.run(["gcc", *flags, path, "-o", library, "-lm"], check=True)
        return ctypes.CDLL(str(library))


def _without_overflow(tree: sp.Expr) -> sp.Expr:
    """Far out, the slope of a Fermi function is inf/inf as SymPy writes it, and 0 in truth."""
    exponents = [e.args[0] for e in tree.atoms(sp.exp) if tree.has(1 / (1 + e) ** 2)]
    return sp.Piecewise((0, exponents[0] > 300), (tree, True)) if exponents else tree


def integrals(job: Quadrature, count: int) -> Trial:
    trees = [job.integrand, *(_without_overflow(job.integrand.diff(p)) for p in job.parameters)]
    library, point = _compiled(job, trees), np.empty(len(job.parameters))
    kind = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, ctypes.c_void_p)
    data = ctypes.c_void_p(point.ctypes.data)
    pointers = [LowLevelCallable(kind((f"f{k}", library)), data) for k in range(len(trees))]
    low, high, rows = float(job.low), float(job.high), job.sample(count).T.tolist()
    kink = None if job.kink is None else job.parameters.index(job.kink)

    def call() -> np.ndarray:
        found = []
        for row in rows:
            point[:] = row
            points = None if kink is None else [row[kink]]
            found += [
                integrate.quad(f, low, high, epsabs=1e-13, epsrel=1e-10, points=points)[0]
                for f in pointers
            ]
        return np.reshape(found, (count, -1))

    return Trial(call, np.transpose)
