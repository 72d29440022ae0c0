"""Call the root of one equation by its unknown, as a textbook does in `1/(1 - e*cos(E))`."""

from collections.abc import Sequence

import sympy

from ..definition import Argument, is_complex
from ..trees import open_args, postorder, replace
from .arrays import Element
from .equations import Roots

Step = tuple[sympy.Basic, sympy.Basic]


def _is_root(node: sympy.Basic) -> bool:
    return isinstance(node, Element) and isinstance(node.array, Roots) and not node.subscripts


def _parts(node: sympy.Basic) -> Sequence[sympy.Basic]:
    """What lies under a binder may depend on it, and cannot be a step."""
    return () if hasattr(node, "bound_symbols") else open_args(node)


def _bound_elsewhere(trees: Sequence[sympy.Basic]) -> set[str]:
    """Return the names that have a use besides being the unknown of one root that can be named."""
    found: set[str] = set()
    owners: dict[str, sympy.Basic] = {}
    for node in postorder(trees, _parts):
        own = node.array.bound[0].name if _is_root(node) else None
        if own and owners.setdefault(own, node) != node:
            found.add(own)
        parts = [] if _parts(node) else postorder([node])
        found |= {part.name for part in parts if part.is_Symbol and part.name != own}
        if (
            own
            and sum(isinstance(part, Roots) and own in map(str, part.bound) for part in parts) > 1
        ):
            found.add(own)
    return found


def _replaced(tree: sympy.Basic, rule: dict) -> sympy.Basic:
    """Symbols are replaced everywhere, and roots only outside binders."""
    new: dict[int, sympy.Basic] = {}
    symbols = {old: symbol for old, symbol in rule.items() if old.is_Symbol}
    for node in postorder([tree], _parts):
        if not _parts(node):
            new[id(node)] = rule[node] if node in rule else replace(node, symbols)
            continue
        args = [new[id(arg)] for arg in node.args]
        new[id(node)] = node if args == [*node.args] else node.func(*args)
    return new[id(tree)]


def _with_twin(root: Element) -> sympy.Expr:
    """Bind another symbol that is spelled alike, so that a step is not defined by its own name."""
    roots, (unknown,) = root.array, root.array.bound
    twin = sympy.Symbol(unknown.name, **{} if unknown.is_real else {"real": True})
    residuals = [residual.xreplace({unknown: twin}) for residual in roots.inside]
    return Roots.of([twin], residuals, roots.outside).element(())


def with_named_roots(
    steps: Sequence[Step], results: Sequence[sympy.Basic], arguments: Sequence[Argument]
) -> tuple[list[Step], list[sympy.Basic]]:
    """Return the steps with one for each real root whose unknown has a name of its own."""
    if not any(map(_is_root, postorder([*(value for _, value in steps), *results], _parts))):
        return list(steps), list(results)
    named: list[Step] = []
    rule: dict[sympy.Basic, sympy.Basic] = {}
    used = {str(item) for own in arguments for item in (own.name, *own.variables, *own.shape)}
    used.update(str(target) for target, _ in steps)
    used |= _bound_elsewhere([*(value for _, value in steps), *results])

    def in_names(tree: sympy.Basic) -> sympy.Basic:
        for root in filter(_is_root, postorder([tree], _parts)):
            (unknown,) = root.array.bound
            if (
                type(unknown) is sympy.Symbol
                and unknown.name not in used
                and not is_complex(unknown)
            ):
                used.add(unknown.name)
                named.append(
                    (
                        unknown,
                        _with_twin(root.xreplace({k: v for k, v in rule.items() if k.is_Symbol})),
                    )
                )
                rule[root] = unknown
        return _replaced(tree, rule) if rule else tree

    for target, value in steps:
        if (own := in_names(value)).is_Symbol and _is_root(value):
            rule[target] = own
        else:
            named.append((target, own))
    others = [None if _is_root(result) else in_names(result) for result in results]
    return named, [
        _replaced(a, rule) if b is None else b for a, b in zip(results, others, strict=True)
    ]
