"""Models that no tuning has looked at. Once one is tuned to, it moves to `fields`."""

import sympy as sp

from benchmarks.models.workload import Workload, reals


def refraction() -> Workload:
    """Optics, by division and roots: a ray through one spherical surface."""
    curvature, index, gap = wrt = reals("curvature index gap")
    height, slope = params = reals("height slope")
    along = 1 / sp.sqrt(1 + slope**2)
    across, start = slope * along, height + gap * slope
    b = along - curvature * start * across
    incident = sp.sqrt(b**2 - (curvature * start) ** 2)
    path = curvature * start**2 / (b + incident)
    y = start + path * across
    bend = (1 + index) * sp.sqrt(1 - (1 - incident**2) / (1 + index) ** 2) - incident
    return Workload([y, (across - bend * curvature * y) / (1 + index)], wrt, params, 0.1, 0.5)


def electrode() -> Workload:
    """Electrochemistry, by exp: Butler-Volmer kinetics with an activated rate."""
    rate, energy, share, potential = wrt = reals("rate energy share potential")
    voltage, heat, left, right = params = reals("voltage heat left right")
    drive = 4 * (voltage - potential) / heat
    net = left * sp.exp(share * drive) - right * sp.exp((share - 1) * drive)
    return Workload([rate * sp.exp(-energy / heat) * net], wrt, params, 0.3, 0.9)


def interference(links: int = 6) -> Workload:
    """Radio, by log: the total capacity of links that disturb one another."""
    power, (noise,) = reals(f"power:{links}"), reals("noise")
    heard = [
        noise + sp.Add(*(power[j] * 0.3 / abs(i - j + 0.2) for j in range(links) if j != i))
        for i in range(links)
    ]
    capacity = sp.Add(*(sp.log(1 + p / h) for p, h in zip(power, heard, strict=True)))
    return Workload([capacity], power, [noise], 0.1, 2)


def soil_water() -> Workload:
    """Hydrology, by general powers: van Genuchten's water content and Mualem's conductivity."""
    dry, wet, alpha, excess, saturated = wrt = reals("dry wet alpha excess saturated")
    (suction,) = reals("suction")
    n = 1 + excess
    m = 1 - 1 / n
    filled = (1 + (alpha * suction) ** n) ** -m
    conductivity = saturated * sp.sqrt(filled) * (1 - (1 - filled ** (1 / m)) ** m) ** 2
    return Workload([dry + (wet - dry) * filled, conductivity], wrt, [suction], 0.3, 1.5)


def leg_angles() -> Workload:
    """Walking robots, by inverse trigonometry: the joint angles that put a foot at a point."""
    x, y, z, thigh, shin = wrt = reals("x y z thigh shin")
    upper, lower, out = thigh + 0.6, shin + 0.5, sp.sqrt(x**2 + y**2)
    knee = sp.acos((out**2 + z**2 - upper**2 - lower**2) / (2 * upper * lower))
    hip = sp.atan2(z, out) - sp.atan2(lower * sp.sin(knee), upper + lower * sp.cos(knee))
    return Workload([sp.atan2(y, x), hip, knee], wrt, [], 0.4, 0.8)


def improvement() -> Workload:
    """Bayesian optimisation, by erf: expected improvement, times the chance of being feasible."""
    mean, spread, load, doubt = wrt = reals("mean spread load doubt")
    best, limit = params = reals("best limit")
    z = (best - mean) / spread
    below, feasible = ((1 + sp.erf(u / sp.sqrt(2))) / 2 for u in (z, (limit - load) / doubt))
    gain = spread * (z * below + sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi))
    return Workload([gain * feasible], wrt, params, 0.4, 1.6)


def particle_density(neighbours: int = 3) -> Workload:
    """Fluids, by Piecewise: smoothed-particle density with the cubic spline."""
    x, y, h = wrt = reals("x y h")
    params = reals(f"a:{2 * neighbours}")
    density = 0
    for a, b in zip(params[::2], params[1::2], strict=True):
        q = 2 * sp.sqrt((x - a) ** 2 + (y - b) ** 2) / h
        density += sp.Piecewise(
            (1 - 1.5 * q**2 + 0.75 * q**3, q < 1), ((2 - q) ** 3 / 4, q < 2), (0, True)
        )
    return Workload([0.45 * density / h**2], wrt, params, 0.5, 1.5)


def atmosphere(sites: int = 8) -> Workload:
    """Weather, by plain polynomials: Lorenz's model of 1996."""
    x, (forcing,) = reals(f"x:{sites}"), reals("forcing")
    rates = [(x[(i + 1) % sites] - x[i - 2]) * x[i - 1] - x[i] + forcing for i in range(sites)]
    return Workload(rates, x, [forcing], -4, 8)


MODELS = [
    refraction,
    electrode,
    interference,
    soil_water,
    leg_angles,
    improvement,
    particle_density,
    atmosphere,
]
