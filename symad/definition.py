"""What a Function is: the user's SymPy model, and the derivatives that were asked of it.

Kernels, closed forms, checks and pickles are all made from a definition, which never changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import sympy

from .trees import postorder

MOST_ENTRIES = 2**28  # in one result at one point: 2 GiB of doubles
# A length is a SymPy expression where it is read from data arrays.
Shape = tuple[int | sympy.Expr, ...]
Kind = Literal["diff", "gradient", "jacobian", "hessian", "jvp", "vjp", "wirtinger"]


def is_complex(variable: sympy.Basic) -> bool:
    """Return whether a variable or data array was declared complex."""
    if type(variable) is sympy.Symbol:  # its facts are all known, and asking would search for more
        facts = variable._assumptions
        return facts.get("real") is False or bool(facts.get("complex") and not facts.get("real"))
    if isinstance(variable, sympy.Indexed):
        variable = variable.base
    elif isinstance(variable, sympy.Derivative):
        variable = variable.expr
    # SymPy calls every matrix element complex, though none can be declared so.
    elif isinstance(variable, sympy.MatrixExpr | sympy.matrices.expressions.matexpr.MatrixElement):
        return False
    return variable.is_real is False or bool(variable.is_complex and variable.is_real is None)


@dataclass(frozen=True, eq=False)
class Argument:
    """One positional argument: a block of variables, or a data array."""

    name: str
    # A data array has one length for each index: an int, or an expression in symbols (Dummies,
    # where the user gave no `shape=`) that are read from the arrays.
    shape: Shape
    variables: tuple[sympy.Expr, ...] = ()  # row-major; empty for a data array
    array: sympy.IndexedBase | None = None
    matrix: sympy.MatrixSymbol | None = None  # its elements are `variables`
    is_seed: bool = False  # a tangent or a cotangent

    def as_given(self) -> object:
        """Return this argument as the constructor of a Function takes it."""
        if self.array is not None or self.matrix is not None:
            return self.matrix if self.array is None else self.array
        return np.fromiter(self.variables, object).reshape(self.shape).tolist()


def shaped(entries: Sequence[sympy.Expr], shape: Shape) -> Any:
    """Return flat entries as an expression, a Matrix or an Array. A vector is a column."""
    if len(shape) > 2:
        return sympy.ImmutableDenseNDimArray(entries, shape)
    return sympy.Matrix(*(*shape, 1)[:2], entries) if shape else entries[0]


@dataclass(frozen=True, eq=False)
class Output:
    """One result: its entries in row-major order, or a matrix expression or array that has them."""

    shape: Shape
    entries: tuple[sympy.Basic, ...] | sympy.Basic

    @property
    def is_array(self) -> bool:
        return not isinstance(self.entries, tuple | sympy.MatrixExpr)

    @property
    def trees(self) -> tuple[sympy.Basic, ...]:
        return self.entries if isinstance(self.entries, tuple) else (self.entries,)


@dataclass(frozen=True, eq=False)
class _Remembering:
    # What has been worked out from the definition, so that none does it again. It is not stored.
    memo: dict[str, Any] = field(default_factory=dict, init=False, repr=False)


@dataclass(frozen=True, eq=False)
class Model(_Remembering):
    """Expressions as the user wrote them.

    A step assigns to a Symbol or a MatrixSymbol, or names an array as an IndexedBase.
    """

    arguments: tuple[Argument, ...]
    steps: tuple[tuple[sympy.Basic, sympy.Basic], ...]
    outputs: tuple[Output, ...]
    is_tuple: bool


@dataclass(frozen=True, eq=False)
class Derived(_Remembering):
    """A derivative of each result of `parent`.

    `wrt` holds variables, single elements of data arrays, and whole data arrays. "diff" takes
    them one after another. The other kinds flatten them to one axis of length n, unless `wrt` is
    a lone data array, whose own shape then stands for `(n,)`. "wirtinger" gives two results for
    each of the parent's.
    """

    arguments: tuple[Argument, ...]  # the parent's, with `seed` inserted
    parent: "Definition"
    kind: Kind
    wrt: tuple[sympy.Expr, ...]
    is_tuple: bool
    seed: Argument | None = None  # the tangent of "jvp", or the cotangent of "vjp"
    convention: Literal["hermitian", "jax"] = "hermitian"
    sparse: bool = False


@dataclass(frozen=True, eq=False)
class Joined(_Remembering):
    """The results of each part, in order. The parts have equal arguments."""

    arguments: tuple[Argument, ...]
    parts: tuple["Definition", ...]
    is_tuple: bool = True


Definition = Model | Derived | Joined


def ancestry(definition: Definition) -> list[Definition]:
    """Return a definition and all that it is derived or joined from, each after its sources."""

    def sources(own: Definition) -> Sequence[Definition]:
        return [own.parent] if isinstance(own, Derived) else getattr(own, "parts", ())

    return postorder([definition], sources)


def order_of(definition: Definition) -> int:
    """Return the highest order of the derivatives that a definition takes of its models."""
    orders: dict[Definition, int] = {}
    for own in ancestry(definition):
        if isinstance(own, Derived):
            steps = {"diff": len(own.wrt), "hessian": 2}.get(own.kind, 1)
            orders[own] = orders[own.parent] + steps
        else:
            orders[own] = max([orders[part] for part in getattr(own, "parts", ())], default=0)
    return orders[definition]
