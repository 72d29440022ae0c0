"""The state of an evaluation: what variables stand for, and what is already known."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

from ..calls import Call, CallEntry
from ..constructs.enclosed import Enclosed
from ..definition import is_complex
from . import number, primals
from .balls import Ball, Precision
from .data import Data, Index
from .primals import Context, Number
from .tags import Scope

# A task yields the tasks whose results it needs, so that depth never reaches Python's stack.
Task = Generator[Any, Any, Any]

NAMES = (sympy.Symbol, sympy.Idx, sympy.IndexedBase, sympy.MatrixSymbol)


def run(task: Task) -> Any:
    stack, result, error = [task], None, None
    while stack:
        try:
            needed = stack[-1].send(result) if error is None else stack[-1].throw(error)
        except StopIteration as stop:
            stack.pop()
            result, error = stop.value, None
        except Exception as raised:
            stack.pop()
            if not stack:
                raise
            if raised is not error:
                error, origin = raised, raised.__traceback__
            # A traceback through every waiting task would be as long as the tree is deep.
            raised.with_traceback(origin)
        else:
            stack.append(needed)
            result, error = None, None
    return result


@dataclass(frozen=True)
class Nudge:
    """A small move of all that doubles round: inputs, constants, and terms that cancel in a Sum."""

    size: float  # relative
    seed: int
    # They may be orders, or exponents of a negative base, and then have no neighbours.
    moves_whole_numbers: bool = False

    def shares(self, key: int, shape: tuple[int, ...] = ()) -> Any:
        """Return how far each number moves. They differ, so that their effects do not cancel."""
        draws = np.random.default_rng([self.seed, key % 2**64]).uniform(-0.75, 0.75, shape)
        return self.size * (draws + np.copysign(0.25, draws))


@dataclass(eq=False)
class Job:
    """What all the frames of one evaluation share."""

    context: Context
    call: Callable[..., Task]  # evaluates the definition of a Function that a tree calls
    nudge: Nudge | None = None
    sample: int | None = None  # how many terms stand for a whole Sum; None for all of them
    terms: int = 0  # how many terms the Sums and Products have had so far
    has_recurrence: bool = False
    single_terms_left: float = float("inf")  # how many more may be taken outside lanes
    most_operations: float = float("inf")  # on balls, beyond which recurrences give up
    integrals: int = 0  # how many lie around the present node
    trees: dict[object, Tree] = field(default_factory=dict)

    @property
    def has_lanes(self) -> bool:
        return self.context is None or (type(self.context) is Precision and self.context.has_lanes)

    def number(self, x: Number) -> Number:
        return primals.convert(x, self.context)


class Tree:
    """What holds for one model at every point. A step's symbol stands for its expression."""

    def __init__(self, steps: Iterable[tuple[sympy.Basic, sympy.Basic]] = ()) -> None:
        self.steps = dict(steps)
        self.rewritten: dict[int, tuple[sympy.Basic, sympy.Basic]] = {}
        self._uses: dict[sympy.Basic, dict[int, tuple[object, bool]]] = {}

    def uses(self, root: Any, name: sympy.Basic) -> bool:
        """Return whether `name` is free in `root`."""
        known = self._uses.setdefault(name, {})
        stack = [root]
        while id(root) not in known:
            node = stack.pop()
            if id(node) in known:
                continue
            if type(node) is type(name) and node == name:
                known[id(node)] = node, True
                continue
            parts = self._parts(node, name)
            if waiting := [part for part in parts if id(part) not in known]:
                stack += [node, *waiting]
            else:
                known[id(node)] = node, any(known[id(part)][1] for part in parts)
        return known[id(root)][1]

    def _parts(self, node: Any, name: sympy.Basic) -> list[Any]:
        """Return the parts of `node` in which `name` is not bound."""
        if isinstance(node, NAMES):
            return [self.steps[node]] if node in self.steps else []
        if isinstance(node, CallEntry):
            return [node.call]
        if isinstance(node, Call):
            return node.expressions
        if isinstance(node, Enclosed):
            return [*node.outside, *(() if name in node.bound else node.inside)]
        if isinstance(node, ExprWithLimits | sympy.Subs) and isinstance(name, NAMES):
            is_subs = isinstance(node, sympy.Subs)
            bound = list(zip(*node.args[1:], strict=True) if is_subs else node.args[1:])
            parts = []
            for variable, *places in reversed(bound):
                parts += places
                if variable == name:
                    return parts
            return [*parts, node.args[0]]
        return list(getattr(node, "_args", ()))


@dataclass(eq=False)
class Frame:
    """The outermost bindings, or those that a node such as a Sum or a scan makes for its body."""

    job: Job
    tree: Tree
    bindings: dict[Any, Any]
    lanes: int = 0  # how many terms of an enclosing Sum are taken at once
    parent: Frame | None = None
    names: tuple[sympy.Basic, ...] = ()  # what stands for something else in the parent
    perturbed: tuple[sympy.Basic, Scope] | None = None
    known: dict[Any, tuple[object, Any]] = field(default_factory=dict)

    @classmethod
    def outermost(cls, job: Job, tree: Tree, values: Mapping[Any, Any], lanes: int = 0) -> Frame:
        """Bind `values`, with loose elements gathered into their arrays."""
        bindings: dict[Any, Any] = {}
        arrays: dict[Any, dict[Index, Number]] = {}
        for variable, value in values.items():
            if (element := as_element(variable)) and all(i.is_Integer for i in element[1]):
                arrays.setdefault(element[0], {})[tuple(map(int, element[1]))] = value
            else:
                bindings[variable] = value
        for array, elements in arrays.items():
            bindings[array] = Data.of_elements(array.name, elements)
        return cls(job, tree, bindings, lanes)

    def child(self, bindings: dict[Any, Any], lanes: int = 0) -> Frame:
        names = tuple(map(name_of, bindings))
        return Frame(self.job, self.tree, bindings, lanes or self.lanes, self, names)

    def home(self, node: Any) -> Frame:
        """Return the outermost frame in which `node` has the value that it has here."""
        frame = self
        while frame.parent and not any(self.tree.uses(node, name) for name in frame.names):
            frame = frame.parent
        return frame

    def memory(self, node: Any) -> tuple[dict[Any, tuple[object, Any]], tuple]:
        """Return where to keep a node that uses an inner index but not an outer one, and its key.

        Its `home` is the inner frame, which is made anew for each value of the outer index.
        """
        indices: list[tuple] = []
        frame, has_skipped = self, False
        while frame.parent:
            used = [name for name in frame.names if self.tree.uses(node, name)]
            own = [_as_index(frame.bindings.get(name)) for name in used]
            if None in own:
                break
            indices += zip(used, own, strict=True)
            frame, has_skipped = frame.parent, has_skipped or not used
        return frame.known if has_skipped else {}, (id(node), *indices)


def _as_index(x: Any) -> int | None:
    """Return an exact whole number as an int, and None for anything else, such as lanes."""
    if type(x) is Ball and type(x.radius) is int:
        x = x.middle
    is_real = type(x) is float or hasattr(x, "_mpf_")
    return int(x) if is_real and x % 1 == 0 else None


def as_declared(variable: Any, x: Any) -> Any:
    """Make the value of a complex variable or array complex, so that it leaves real domains."""
    if variable.is_Matrix or not is_complex(variable):
        return x
    if isinstance(x, Data):
        return x.changed(lambda _, element: as_declared(variable, element))
    return x if number.is_complex(x) else x + 0j


def as_element(node: Any) -> tuple[Any, tuple[sympy.Expr, ...]] | None:
    """Return the array and indices of `a[i]` or `M[i, j]`, and None for anything else."""
    is_element = isinstance(node, sympy.Indexed | MatrixElement) and isinstance(node.args[0], NAMES)
    return (node.args[0], node.args[1:]) if is_element else None


def as_function(node: Any) -> AppliedUndef | None:
    """Return `q(t)` for itself and its derivatives by t, and None for anything else."""
    by: list[sympy.Basic] = []
    while isinstance(node, sympy.Derivative):
        node, by = node.expr, by + [variable for variable, _ in node.variable_count]
    return node if isinstance(node, AppliedUndef) and all(v in node.args for v in by) else None


def name_of(variable: Any) -> Any:
    """Return what an expression must contain to depend on `variable`."""
    element = as_element(variable)
    return element[0] if element else as_function(variable) or variable
