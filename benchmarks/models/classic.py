"""Standard test problems from optimisation, fitting, finance, vision and robotics."""

from itertools import pairwise

import numpy as np
import sympy as sp

from benchmarks.models.workload import Workload, reals


def rosenbrock(n: int = 20) -> Workload:
    x = reals(f"x:{n}")
    terms = (100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in pairwise(x))
    return Workload([sp.Add(*terms)], x, [], -2, 2)


def two_peaks() -> Workload:
    """A decaying background under two Gaussian peaks: the model of NIST's Gauss1."""
    b, (t,) = reals("b:8"), reals("t")
    peaks = (b[i] * sp.exp(-((t - b[i + 1]) ** 2) / b[i + 2] ** 2) for i in (2, 5))
    return Workload([b[0] * sp.exp(-b[1] * t) + sum(peaks)], b, [t], 0.5, 2)


def black_scholes() -> Workload:
    spot, vol, rate, time, strike = reals("spot vol rate time strike")
    spread = vol * sp.sqrt(time)
    d1 = (sp.log(spot / strike) + (rate + vol**2 / 2) * time) / spread
    cdf1, cdf2 = ((1 + sp.erf(d / sp.sqrt(2))) / 2 for d in (d1, d1 - spread))
    price = spot * cdf1 - strike * sp.exp(-rate * time) * cdf2
    return Workload([price], [spot, vol, rate, time], [strike], 0.2, 1.5)


def reprojection() -> Workload:
    """A bundle-adjustment residual: axis-angle camera with radial distortion."""
    w, c, p, seen = (sp.Matrix(reals(s)) for s in ("w:3", "c:3", "p:3", "u:2"))
    focal, k1, k2 = reals("focal k1 k2")
    angle = sp.sqrt(w.dot(w))
    axis, q = w / angle, p - c + sp.Matrix([0, 0, 5])
    cos, sin = sp.cos(angle), sp.sin(angle)
    r = q * cos + axis.cross(q) * sin + axis * axis.dot(q) * (1 - cos)
    image = r[:2, 0] / r[2]
    r2 = image.dot(image)
    error = image * (focal * (1 + k1 * r2 + k2 * r2**2)) - seen
    return Workload(list(error), [*w, *c, *p, focal, k1, k2], list(seen), 0.1, 0.5)


def robot_arm(joints: int = 7) -> Workload:
    """The tool position of a serial arm, from Denavit-Hartenberg transforms."""
    q = reals(f"q:{joints}")
    tip = sp.Matrix([0.1, 0.0, 0.2])
    for i in reversed(range(joints)):
        twist = sp.rot_ccw_axis1(sp.pi / 2 * (-1) ** i)
        tip = sp.rot_ccw_axis3(q[i]) * (twist * tip + sp.Matrix([0.05 * i, 0, 0.3]))
    return Workload(list(tip), q, [], -3, 3)


def lennard_jones(atoms: int = 13) -> Workload:
    x = reals(f"x:{3 * atoms}")
    squared = (
        sp.Add(*((x[3 * i + k] - x[3 * j + k]) ** 2 for k in range(3)))
        for i in range(atoms)
        for j in range(i)
    )
    return Workload([sp.Add(*(4 * (r2**-6 - r2**-3) for r2 in squared))], x, [], 0, 8)


def tanh_network(width: int = 8, depth: int = 3) -> Workload:
    """A small fixed network, differentiated with respect to its inputs."""
    rng, x = np.random.default_rng(1), reals("x:4")
    layer = x
    for _ in range(depth):
        weights = rng.normal(0, 0.5, (width, len(layer))).tolist()
        sums = [sp.Add(*(w * v for w, v in zip(row, layer, strict=True))) for row in weights]
        layer = [sp.tanh(total) for total in sums]
    return Workload([sp.Add(*layer)], x, [], -1, 1)


MODELS = [
    rosenbrock,
    two_peaks,
    black_scholes,
    reprojection,
    robot_arm,
    lennard_jones,
    tanh_network,
]
