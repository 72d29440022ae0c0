"""Walk SymPy trees in linear time and constant stack, however deep or shared they are."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import is_

import sympy


def own_args(node: sympy.Basic) -> tuple[sympy.Basic, ...]:
    """Return a node's children. The symbols that a call shows SymPy are not among them."""
    return node._args if node.is_Atom else node.args


def is_enclosed(node: sympy.Basic) -> bool:
    """Return whether a node is one of symad's own that bind symbols, as a scan does."""
    return hasattr(node, "is_enclosed")


def open_args(node: sympy.Basic) -> tuple[sympy.Basic, ...]:
    """Return the children that can be replaced one by one, which an enclosed node's cannot."""
    return () if is_enclosed(node) else own_args(node)


def postorder(
    roots: Iterable[sympy.Basic],
    children: Callable[[sympy.Basic], Sequence[sympy.Basic]] = own_args,
) -> list[sympy.Basic]:
    """Return each distinct object under the roots once, children before their parents."""
    order: list[sympy.Basic] = []
    seen: set[int] = set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            order.append(node)
        elif id(node) not in seen:
            seen.add(id(node))
            stack.append((node, True))
            stack.extend((child, False) for child in reversed(children(node)))
    return order


def replace(expr: sympy.Basic, rule: Mapping[sympy.Basic, sympy.Basic]) -> sympy.Basic:
    """Replace the free occurrences of atoms."""

    def is_opaque(node: sympy.Basic) -> bool:
        """Only `subs` knows what these bind."""
        return isinstance(node, sympy.Derivative) or hasattr(node, "bound_symbols")

    new: dict[int, sympy.Basic] = {}
    for node in postorder([expr], lambda node: () if is_opaque(node) else open_args(node)):
        if isinstance(node, sympy.Idx):
            new[id(node)] = rule.get(node, node)
        elif is_opaque(node):
            new[id(node)] = node.subs(rule)
        elif not open_args(node):
            new[id(node)] = node._xreplace(rule)[0]
        else:
            args = [new[id(arg)] for arg in node.args]
            new[id(node)] = node if all(map(is_, args, node.args)) else node.func(*args)
    return new[id(expr)]


def first_few(items: Sequence[object], most: int = 8) -> str:
    return ", ".join(map(str, items[:most])) + ", ..." * (len(items) > most)


def describe(expr: object, limit: int = 40) -> str:
    """Return text for an error message. A large tree is named, not printed."""
    if isinstance(expr, sympy.Basic):
        stack, count = [expr], 0
        while stack and count <= limit:
            count += 1
            stack.extend(own_args(stack.pop()))
        if count > limit:
            return f"{type(expr).__name__}(...)"
    text = str(expr) if isinstance(expr, sympy.Basic) else repr(expr)
    return text if len(text) <= 120 else text[:117] + "..."
