"""Print docs/functions.md from the table of rules."""

from symad.algebra.table import power
from symad.codegen.functions import FUNCTIONS
from symad.reading.known import CURVES, ROWS, SPELLINGS

COMPLEX = {"all": "yes", "last": "last argument", "none": "no"}
# Rows that have no routine of their own, and call others.
NEEDS_SCIPY = {
    **dict.fromkeys(["li", "harmonic", "hankel1", "hankel2"], "yes"),
    **dict.fromkeys(["rf", "ff", "catalan"], "if complex, or for derivatives"),
    "erf2": "if complex",
}


def page() -> str:
    rows = [
        f"| `{name}` | {COMPLEX[op.complex]} | {_needs_scipy(op.name)} |"
        for name, op in {"Pow": power, **ROWS}.items()
    ]
    spelled = ", ".join(f"`{name}`" for name in SPELLINGS if name not in (*CURVES, *ROWS))
    return f"""# Supported functions

`python scripts/list_functions.py` prints this page from the table of rules. Each function has
derivatives of every order, in kernels, closed forms and dual numbers, with these limits:

- There is no derivative by the order of a Bessel function or `polygamma`, by the first argument of
  `lowergamma`, `uppergamma` or `expint`, or by the degree or parameters of a polynomial.
- `polygamma` is real only. So complex `gamma`, `loggamma`, `rf`, `ff` and `catalan` have one
  derivative, and complex `digamma` and `harmonic` have none.
- `LambertW` has the branches 0 and -1. `elliptic_e` is the complete integral.
- `harmonic(n, m)` needs a literal `m` from 1 to 100, or an `n` that is declared an integer.
  `polylog(s, z)` needs a whole literal `s` from -100 to 1. `Ynm` needs a whole order and a real
  polar angle.
- Between whole numbers, `fibonacci` and `factorial2` are mpmath's `fibonacci` and `fac2`, and
  `lucas(x)` is `fibonacci(x - 1) + fibonacci(x + 1)`.

Also read: arithmetic; `Piecewise`, relations, `And`, `Or`, `Not`, `Xor`, `Implies`, `Equivalent`,
`ITE` and `KroneckerDelta`; `Sum`, `Product`, `Derivative` and `Subs`;
[matrix expressions](large-models.md#matrices-and-solves); the muscle curves of
`sympy.physics.biomechanics`; and
{spelled}.
A condition used as a number is 1 or 0.

SymPy's other functions are refused, unless they are constants such as `zeta(3)`. Their rewritings
often cancel, or hold on only part of the domain. `symad.diff` and `symad.canonical` keep them as
they are.

Your own subclass of `sympy.Function` works if its `doit` or `rewrite` turns it into the functions
on this page, or if it inherits from one of them. An unevaluated operation such as `Expectation`
works in the same way.

| Function | Complex arguments | Needs SciPy |
|---|---|---|
{chr(10).join(rows)}
"""


def _needs_scipy(name: str) -> str:
    if name in FUNCTIONS and FUNCTIONS[name].needs_scipy:
        return "yes"
    return "if complex" if f"{name}_re" in FUNCTIONS else NEEDS_SCIPY.get(name, "")


if __name__ == "__main__":
    print(page(), end="")
