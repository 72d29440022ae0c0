"""Model-written formulas of science, with points where doubles fail them, and mpmath's truth."""

import itertools

import mpmath
import numpy as np
import sympy as sp

STEPS = (0, 3e-15, -1e-11, 1e-8, -1e-5, 1e-3, -0.03, 0.07, 0.2, 0.4)


def near(first, *others):
    return [(first + step * (abs(first) or 1), *others) for step in STEPS]


def cdf(u):
    return f"((1 + erf(({u})/sqrt(2)))/2)"


_D1, _D2 = (f"(log(s/k) {sign} v**2*t/2)/(v*sqrt(t))" for sign in "+-")
_R = "sqrt(x**2 + y**2)"
# fmt: off
FORMULAS = {
    "planck": ("x T", "x**3/(exp(x/T) - 1)", near(0, 1.3)),
    "einstein-heat": ("x", "x**2*exp(x)/(exp(x) - 1)**2", near(0)),
    "brillouin": ("x J", "(2*J + 1)/(2*J)*coth((2*J + 1)*x/(2*J)) - coth(x/(2*J))/(2*J)",
                  near(0, 1.5)),
    "extreme-value": ("k x s", "exp(-(1 + k*x/s)**(-1/k))", near(0, 0.8, 1.4)),
    "crra-utility": ("g c", "(c**(1 - g) - 1)/(1 - g)", near(1, 2.5)),
    "ces-output": ("r a K L", "(a*K**r + (1 - a)*L**r)**(1/r)", near(0, 0.3, 2.0, 5.0)),
    "heat-exchanger": ("C N", "(1 - exp(-N*(1 - C)))/(1 - C*exp(-N*(1 - C)))", near(1, 2.2)),
    "thiele": ("p", "3/p**2*(p*coth(p) - 1)", near(0)),
    "grating": ("x N", "(sin(N*x/2)/sin(x/2))**2", near(0, 7.0)),
    "growing-annuity": ("g r n", "(1 - ((1 + g)/(1 + r))**n)/(r - g)", near(0.05, 0.05, 20.0)),
    "resonance": ("w u t", "(cos(w*t) - cos(u*t))/(u**2 - w**2)", near(2.0, 2.0, 1.3)),
    "vasicek-variance": ("a t s", "s**2/a**2*(t - 2*(1 - exp(-a*t))/a + (1 - exp(-2*a*t))/(2*a))",
                         near(0, 3.0, 0.2)),
    "potassium-gate": ("v", "0.01*(v + 55)/(1 - exp(-(v + 55)/10))", near(-55.0)),
    "mortgage": ("r n P", "P*r*(1 + r)**n/((1 + r)**n - 1)", near(0, 24.0, 1000.0)),
    "halo-mass": ("r s", "(log(1 + r/s) - r/(r + s))/r**2", near(0, 2.0)),
    "lens-distortion": ("x y", f"x*atan({_R})/{_R}",
                        [(0, 0), (1e-9, -2e-9), (1e-4, 3e-4), (0.05, 0.1)]),
    "polytropic-work": ("n a b", "(b**(1 - n) - a**(1 - n))/(1 - n)", near(1, 2.0, 3.5)),
    "quaternion-log": ("w", "acos(w)/sqrt(1 - w**2)",
                       [(1 - d,) for d in (1e-15, 1e-11, 1e-8, 1e-5, 1e-3, 0.03, 0.4)]),
    "second-order-reaction": ("a b k", "log(b*(a - k)/(a*(b - k)))/(a - b)", near(2.0, 2.0, 0.5)),
    "drag-fall": ("k t g", "g*t/k - g/k**2*(1 - exp(-k*t))", near(0, 2.0, 9.81)),
    "sagitta": ("r R", "R - sqrt(R**2 - r**2)", [(1e-3, 6.4e6), (1e-7, 2.0), (0.01, 3.0)]),
    "weak-acid": ("K c", "(-K + sqrt(K**2 + 4*K*c))/2", [(1e3, 1e-9), (1.0, 1e-12)]),
    "tight-binding": ("E I K", "(E + I + K - sqrt((E + I + K)**2 - 4*E*I))/2",
                      [(1e-9, 1.0, 2.0), (3.0, 1e-10, 0.5)]),
    "at-least-once": ("p n", "1 - (1 - p)**n", [(1e-13, 40.0), (1e-8, 3.0)]),
    "disc-field": ("z R", "1 - z/sqrt(z**2 + R**2)", [(1e6, 0.5), (3.0, 1e-7)]),
    "redshift": ("r s", "1/sqrt(1 - s/r) - 1", [(6.4e6, 8.9e-3), (1e12, 3e3)]),
    "far-call": ("s k v t", f"s*{cdf(_D1)} - k*{cdf(_D2)}", [(100.0, 400.0, 0.2, 0.5)]),
    "censored-normal": ("x m s", f"log(1 - {cdf('(x - m)/s')})",
                        [(10.0, 0.5, 1.1), (49.0, 1.0, 1.2), (-7.0, 0.1, 1.0)]),
    "gamma-density": ("x a b", "b**a*x**(a - 1)*exp(-b*x)/gamma(a)",
                      [(100.0, 300.0, 3.0), (0.5, 400.0, 790.0)]),
    "student-density": ("t n",
                        "gamma((n + 1)/2)/(sqrt(n*pi)*gamma(n/2))*(1 + t**2/n)**(-(n + 1)/2)",
                        [(1.2, 500.0), (0.3, 2000.0)]),
    "rice-density": ("x v s", "x/s**2*exp(-(x**2 + v**2)/(2*s**2))*besseli(0, x*v/s**2)",
                     [(40.0, 40.5, 1.0)]),
    "fin-profile": ("x m L", "cosh(m*(L - x))/cosh(m*L)", [(0.002, 900.0, 1.0)]),
    "mean-resultant": ("k", "besseli(1, k)/besseli(0, k)", [(800.0,)]),
    "log-negative-binomial": ("p r k", "log(gamma(k + r)/(factorial(k)*gamma(r))*p**r*(1 - p)**k)",
                              [(0.4, 600.0, 950.0)]),
    "erlang-density": ("x a", "a**200*x**199*exp(-a*x)/factorial(199)", [(50.0, 4.1)]),
    "ogata-banks": ("x v D", "erfc((x - v)/(2*sqrt(D))) + exp(v*x/D)*erfc((x + v)/(2*sqrt(D)))",
                    [(1.0, 1.01, 0.001)]),
    "matern-3-2": ("r l", "(1 + sqrt(3)*Abs(r)/l)*exp(-sqrt(3)*Abs(r)/l)", [(0, 0.7), (0.2, 0.7)]),
    "laplace-cdf": ("x m b", "1/2 + sign(x - m)*(1 - exp(-Abs(x - m)/b))/2",
                    [(0.5, 0.5, 1.3), (0.1, 0.5, 1.3)]),
    "elu": ("x", "Max(x, 0) + Min(exp(x) - 1, 0)", [(0,), (-0.4,)]),
    "wendland": ("x h", "Max(1 - Abs(x)/h, 0)**4*(4*Abs(x)/h + 1)", [(0, 2.0), (1.5, 2.0)]),
    "renyi-entropy": ("q p", "log(p**q + (1 - p)**q)/(1 - q)", near(1, 0.3)),
    "rod-scattering": ("x", "2*Si(x)/x - 4*sin(x/2)**2/x**2", near(0)),
    "boys-function": ("x", "sqrt(pi/(4*x))*erf(sqrt(x))", [(3e-15,), (1e-8,), (1e-3,), (0.4,)]),
    "log-pareto": ("k x", "-(1 + 1/k)*log(1 + k*x)", near(0, 1.5)),
    "raised-cosine": ("t", "cos(pi*t/2)/(1 - t**2)", near(1)),
    "goldman-in-si": ("V T", "V/T*(140 - 5*exp(-11605*V/T))/(1 - exp(-11605*V/T))", near(0, 300.0)),
    "bateman": ("a b c", "exp(-a)/((b - a)*(c - a)) + exp(-b)/((a - b)*(c - b))"
                " + exp(-c)/((a - c)*(b - c))", near(0.5, 0.5, 1.7)),
    "asinh-by-hand": ("x", "log(x + sqrt(x**2 + 1))", [(-1e7,), (1e-10,)]),
    "ordinal-logit": ("a b", "log(1/(1 + exp(-b)) - 1/(1 + exp(-a)))", [(40.0, 41.0)]),
    "steep-hill": ("x k n", "x**n/(k**n + x**n)", [(1000.0, 1001.0, 200.0)]),
    "p-norm": ("x y p", "(x**p + y**p)**(1/p)", [(30.0, 30.1, 400.0), (2.0, 3.0, 1.5)]),
    "matern-in-a-plane": ("x y", f"(1 + {_R})*exp(-{_R})", [(0, 0), (1e-9, 2e-9), (0.3, 0.1)]),
    "sabr-ratio": ("z r", "z/log((sqrt(1 - 2*r*z + z**2) + z - r)/(1 - r))", near(0, -0.3)),
    "lindhard": ("x", "1/2 + (1 - x**2)/(4*x)*log(Abs((1 + x)/(1 - x)))", near(0)),
    "log-survival": ("x m", "log(erfc((x - m)/sqrt(2))/2)", [(50.0, 1.0), (-7.0, 0.1)]),
    "reverting-gap": ("a t", "(1 - exp(-a*Abs(t)))/a", near(0, -1.5)),
}
# fmt: on


def parsed(names, text, **options):
    variables = sp.symbols(names, seq=True)
    return variables, sp.sympify(text, {v.name: v for v in variables}, **options)


def truth(variables, expr, point, order):
    """Return the mean of the derivatives just to either side of a point, by differences."""
    f = sp.lambdify(variables, expr, [{"Max": max, "Min": min}, "mpmath"])
    found = np.zeros((len(point),) * order)
    # A far tail of erf lies hundreds of digits below one.
    with mpmath.workdps((400 if expr.has(sp.erf) else 160) + 50 * order):
        step, aside = mpmath.mpf(10) ** -50, mpmath.mpf(10) ** -30
        for axes in itertools.combinations_with_replacement(range(len(point)), order):
            total = 0
            for side, *signs in itertools.product((1, -1), repeat=order + 1):
                at = [x + side * aside * mpmath.sqrt(k + 2) for k, x in enumerate(point)]
                for axis, sign in zip(axes, signs, strict=True):
                    at[axis] += sign * step
                total += f(*at) * int(np.prod(signs))
            for position in itertools.permutations(axes):
                found[position] = mpmath.re(total) / 2 / (2 * step) ** order
    return found


def assert_right(got, want, rtol=1e-9):
    """Each entry must be near the truth, on the scale of the largest."""
    scale = np.abs(want).max()
    # Beside a point, the truth leaves a trace of a derivative that is zero at it.
    allowed = 1e-26 if scale < 1e-26 and not np.any(got) else rtol * scale
    assert np.abs(got - want).max() <= allowed, f"{got} is not {want}"
