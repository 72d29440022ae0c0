"""Models from eight more fields, each leaning on a different kind of operation."""

import sympy as sp

from benchmarks.models.workload import Workload, reals


def three_body() -> Workload:
    """Celestial mechanics, by division and roots: the restricted problem in a rotating frame."""
    x, y, z, u, v, w, share = reals("x y z u v w share")
    mu = share / 4
    near, far = (((x + d) ** 2 + y**2 + z**2) ** sp.Rational(-3, 2) for d in (mu, mu - 1))
    pull = (1 - mu) * near + mu * far
    ax = 2 * v + x - (1 - mu) * (x + mu) * near - mu * (x + mu - 1) * far
    return Workload([ax, y - 2 * u - pull * y, -pull * z], [x, y, z, u, v, w], [share], 0.2, 1.2)


def hodgkin_huxley() -> Workload:
    """Neuroscience, by exp: the squid axon, with the voltage in units of -100 mV."""
    scaled, m, h, n, current = reals("scaled m h n current")
    v = -100 * scaled
    rates = [
        (m, (v + 40) / 10 / (1 - sp.exp(-(v + 40) / 10)), 4 * sp.exp(-(v + 65) / 18)),
        (h, 0.07 * sp.exp(-(v + 65) / 20), 1 / (1 + sp.exp(-(v + 35) / 10))),
        (n, (v + 55) / 100 / (1 - sp.exp(-(v + 55) / 10)), sp.exp(-(v + 65) / 80) / 8),
    ]
    dv = current - 120 * m**3 * h * (v - 50) - 36 * n**4 * (v + 77) - 0.3 * (v + 54.4)
    gates = [opening * (1 - gate) - closing * gate for gate, opening, closing in rates]
    return Workload([dv, *gates], [scaled, m, h, n], [current], 0.6, 0.9)


def wilson_mixture(species: int = 5) -> Workload:
    """Thermodynamics, by log: the Gibbs energy of mixing in Wilson's model."""
    moles = reals(f"n:{species}")
    x = [amount / sp.Add(*moles) for amount in moles]
    local = [
        sp.Add(*((1 if i == j else 0.3 + 0.2 * i + 0.11 * j) * x[j] for j in range(species)))
        for i in range(species)
    ]
    energy = sp.Add(*(moles[i] * (sp.log(x[i]) - sp.log(local[i])) for i in range(species)))
    return Workload([energy], moles, [], 0.1, 2)


def nested_ces() -> Workload:
    """Economics, by general powers: output from capital, energy and labour."""
    scale, a, b, rho, eta, returns = wrt = reals("scale a b rho eta returns")
    capital, energy, labour = params = reals("capital energy labour")
    inner = (b * capital**eta + (1 - b) * energy**eta) ** (rho / eta)
    output = scale * (a * inner + (1 - a) * labour**rho) ** (returns / rho)
    return Workload([output], wrt, params, 0.2, 0.9)


def great_circle() -> Workload:
    """Navigation, by inverse trigonometry: distance, bearing and elevation between two places."""
    lat, lon, lat2, lon2, height = wrt = reals("lat lon lat2 lon2 height")
    east = lon2 - lon + 1
    haversine = sp.sin((lat2 - lat) / 2) ** 2 + sp.cos(lat) * sp.cos(lat2) * sp.sin(east / 2) ** 2
    arc = 2 * sp.asin(sp.sqrt(haversine))
    north = sp.cos(lat) * sp.sin(lat2) - sp.sin(lat) * sp.cos(lat2) * sp.cos(east)
    bearing = sp.atan2(sp.sin(east) * sp.cos(lat2), north)
    elevation = sp.atan((sp.cos(arc) - 1 / (1 + height)) / sp.sin(arc))
    return Workload([arc, bearing, elevation], wrt, [], 0.1, 0.9)


def point_spread() -> Workload:
    """Microscopy, by erf: the photons that an elliptical Gaussian spot puts in one pixel."""
    x, y, sx, sy, photons, background = wrt = reals("x y sx sy photons background")
    column, row = params = reals("column row")

    def share(offset: sp.Expr, width: sp.Expr) -> sp.Expr:
        upper, lower = (sp.erf((offset + edge) / (sp.sqrt(2) * width)) for edge in (0.5, -0.5))
        return (upper - lower) / 2

    expected = photons * share(column - x, sx) * share(row - y, sy) + background
    return Workload([expected], wrt, params, 0.5, 2)


def transistor() -> Workload:
    """Circuits, by Piecewise: a MOSFET's current when off, linear and saturated."""
    gate, drain, bulk, threshold, gain, slope = wrt = reals("gate drain bulk threshold gain slope")
    drive = 2 * gate - threshold - 0.4 * (sp.sqrt(0.7 + bulk) - sp.sqrt(0.7))
    current = sp.Piecewise(
        (0, drive <= 0), (drive * drain - drain**2 / 2, drain < drive), (drive**2 / 2, True)
    )
    return Workload([gain * current * (1 + slope * drain)], wrt, [], 0.1, 2)


def rigid_body() -> Workload:
    """Flight dynamics, by plain polynomials: a quadrotor's attitude, spin and acceleration."""
    a, b, c, d, p, q, r = state = reals("a b c d p q r")
    rotors = reals("rotor:4")
    f0, f1, f2, f3 = (speed**2 for speed in rotors)
    turn = sp.Matrix([[-b, -c, -d], [a, -d, c], [d, a, -b], [-c, b, a]]) * sp.Matrix([p, q, r]) / 2
    spin = [
        8.5 * (f1 - f3) - 0.8 * q * r,
        8.5 * (f2 - f0) + 0.8 * p * r,
        0.6 * (f0 - f1 + f2 - f3),
    ]
    up = sp.Matrix([2 * (b * d + a * c), 2 * (c * d - a * b), 1 - 2 * (b**2 + c**2)])
    push = up * (f0 + f1 + f2 + f3) - sp.Matrix([0, 0, 9.81])
    return Workload([*turn, *spin, *push], state + rotors, [], -1, 1)


MODELS = [
    three_body,
    hodgkin_huxley,
    wilson_mixture,
    nested_ces,
    great_circle,
    point_spread,
    transistor,
    rigid_body,
]
