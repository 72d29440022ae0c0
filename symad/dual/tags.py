"""Tags, which keep the perturbations of nested derivatives apart."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import InputTypeError, InputValueError

_levels = itertools.count()


class Tag:
    """The identity of one perturbation. A tag equals only itself; a copy of it is another tag.

    Tags have no order of their own, so it never matters when or where one was made.

    >>> from symad.dual import Tag, derivative
    >>> inner, outer = Tag("y"), Tag("x")
    >>> derivative(lambda x: x * derivative(lambda y: x + y, 1.0, inner), 1.0, outer)
    1.0
    """

    def __init__(self, name: str = "") -> None:
        self.name = name
        self._scope: Scope | None = None
        self._in_call = threading.Lock()

    def __reduce__(self) -> tuple:
        return Tag, (self.name,)

    def __repr__(self) -> str:
        return f"Tag({self.name!r})" if self.name else "Tag()"


class Scope:
    """One use of a tag. A call that runs inside another starts later, so its level is higher."""

    __slots__ = ("has_loose_array", "holomorphic", "is_open", "level", "tag")

    def __init__(self, tag: Tag | None = None) -> None:
        self.tag = tag or Tag()
        self.level = next(_levels)
        self.is_open = True
        self.has_loose_array = False  # whether NumPy made an array of its own from complex duals
        # The directions that ask for f'(z). A lone tangent's direction is None.
        self.holomorphic: set[int | None] = set()

    def escaped(self) -> InputValueError:
        return InputValueError(
            f"a dual number of {self.tag!r} was used after its derivative call had returned. "
            "Return it from the function instead of storing it, or keep only its `.value`."
        )


def scope_of(tag: Tag) -> Scope:
    """Return the scope for a dual made by hand: that of the tag's call, or else a lasting one."""
    _require_tag(tag)
    if tag._scope is None:
        tag._scope = Scope(tag)
    return tag._scope


@contextmanager
def activate(tag: Tag | None) -> Iterator[Scope]:
    """Open a scope for the length of one derivative call."""
    tag = Tag() if tag is None else tag
    _require_tag(tag)
    if not tag._in_call.acquire(blocking=False):
        raise InputValueError(
            f"{tag!r} is in use by a derivative call that has not returned. "
            "Give each nested or concurrent call its own Tag, or leave `tag` out."
        )
    if tag._scope is not None:
        tag._scope.is_open = False
    scope = tag._scope = Scope(tag)
    try:
        yield scope
    finally:
        scope.is_open, tag._scope = False, None
        tag._in_call.release()


def _require_tag(tag: object) -> None:
    if not isinstance(tag, Tag):
        raise InputTypeError(f"`tag` is a {type(tag).__name__}. Pass a `symad.dual.Tag()`.")
