"""Complex residuals, holomorphic in `wrt`. The job is the sum of their squared magnitudes."""

import sympy as sp

from benchmarks.models.workload import Workload, reals


def complexes(names: str) -> list[sp.Symbol]:
    return list(sp.symbols(names, complex=True, seq=True))


def rational_filter() -> Workload:
    """A transfer function, by its gain, zeros and poles."""
    gain, *roots = wrt = complexes("gain zero:3 pole:3")
    s, target = params = complexes("s target")
    response = gain * sp.Mul(*(s - z for z in roots[:3])) / sp.Mul(*(s + p for p in roots[3:]))
    return Workload([response - target], wrt, params, 0.2, 1.2)


def damped_modes() -> Workload:
    """A free induction decay, by the amplitudes and rates of three modes."""
    wrt, (t, seen) = complexes("a:3 rate:3"), complexes("t seen")
    signal = sp.Add(*(wrt[i] * sp.exp(-wrt[i + 3] * t) for i in range(3)))
    return Workload([signal - seen], wrt, [t, seen], 0.2, 1.2)


def thin_film() -> Workload:
    """The reflection from an absorbing film, by its permittivity and its substrate's."""
    film, substrate = wrt = complexes("film substrate")
    phase, seen = params = complexes("phase seen")
    n1, n2 = sp.sqrt(film), sp.sqrt(substrate)
    top, bottom = (1 - n1) / (1 + n1), (n1 - n2) / (n1 + n2) * sp.exp(2 * sp.I * phase * n1)
    return Workload([(top + bottom) / (1 + top * bottom) - seen], wrt, params, 0.2, 1.2)


def impedance() -> Workload:
    """A Randles cell with finite diffusion: real parameters, and complex values between."""
    series, transfer, capacity, diffusion, tau = wrt = reals(
        "series transfer capacity diffusion tau"
    )
    omega, real, imaginary = params = reals("omega real imaginary")
    depth = sp.sqrt(sp.I * omega * tau)
    faradaic = transfer + diffusion * sp.tanh(depth) / depth
    z = series + 1 / (sp.I * omega * capacity + 1 / faradaic)
    return Workload([z - real - sp.I * imaginary], wrt, params, 0.2, 2)


MODELS = [rational_filter, damped_modes, thin_film, impedance]
