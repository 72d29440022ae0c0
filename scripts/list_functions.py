"""Print docs/functions.md from the table of rules."""

from symad.algebra.op import OPS
from symad.codegen.functions import FUNCTIONS
from symad.reading.functions import SYNONYMS

COMPLEX = {"all": "yes", "last": "last argument", "none": "no"}


def page() -> str:
    rows = [
        f"| `{op.sympy.__name__}` | {COMPLEX[op.complex]} | {_needs_scipy(op.name)} |"
        for op in OPS.values()
        if isinstance(op.sympy, type)
    ]
    synonyms = ", ".join(f"`{kind.__name__}`" for kind in SYNONYMS)
    return f"""# Supported functions

`python scripts/list_functions.py` prints this page from the table of rules. Each function has
derivatives of every order, in kernels, closed forms and dual numbers, with these limits:

- There is no derivative by the order of a Bessel function or `polygamma`, by the first argument of
  `lowergamma`, `uppergamma` or `expint`, or by the degree or parameters of a polynomial.
- `polygamma` is real only, so complex `gamma` and `loggamma` have one derivative, `digamma` none.
- `LambertW` has the branches 0 and -1. `elliptic_e` is the complete integral.
- `lowergamma` and `uppergamma` are NaN for a negative argument.

Also read: arithmetic; `Piecewise`, relations, `And`, `Or`, `Not`, `Xor`, `Implies`, `Equivalent`,
`ITE` and `KroneckerDelta`; `Sum`, `Product`, `Derivative` and `Subs`;
[matrix expressions](large-models.md#matrices-and-solves); and
{synonyms}.
Any other class, your own subclass of `sympy.Function` included, works if `doit` or `rewrite` turns
it into these. A condition used as a number is 1 or 0.

| Function | Complex arguments | Needs SciPy |
|---|---|---|
{chr(10).join(rows)}
"""


def _needs_scipy(name: str) -> str:
    if name in FUNCTIONS and FUNCTIONS[name].needs_scipy:
        return "yes"
    return "if complex" if f"{name}_re" in FUNCTIONS else ""


if __name__ == "__main__":
    print(page(), end="")
