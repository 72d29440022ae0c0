"""Cut typed text into tokens that remember their place, so that errors can point at it."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from symad.errors import InputValueError

MAX_LENGTH = 10_000

# One character for one, so that places in the text do not move.
_PLAIN = str.maketrans("−–—·⋅∙×∗÷∕⁄（）₀₁₂₃₄₅₆₇₈₉", "---*****///()0123456789")
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁿˣʸ"
_LOWERED = str.maketrans(_RAISED, "0123456789+-()nxy")
_SPELLINGS = {
    **{"**": "^", "≤": "<=", "≥": ">=", "≠": "!="},
    **{"&&": "and", "&": "and", "∧": "and", "∨": "or", "~": "not", "¬": "not"},
}
_KEYWORDS = {"and", "or", "not", "if", "else"}
_ADVICE = {
    "%": "write a remainder as mod(a, b)",
    "//": "write a whole quotient as floor(a/b)",
    "!!": "the double factorial is not supported; write (x!)! for a factorial of a factorial",
    "\\": "LaTeX is not read; write plain text, such as sin(x)/2",
    "'": "primes and quotes are not read; give the function itself, and symad differentiates it",
}
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_TOKEN = re.compile(
    rf"""(?P<space>[\s\u200b\ufeff]+)
    |(?P<number>(?:{_DIGITS}\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?:[jJ](?![^\W{_RAISED}]))?)
    |(?P<raised>[{_RAISED}]+)
    |(?P<library>(?:np|numpy|jnp|torch|c?math|sp|sympy|scipy\.special|special)\.)?
     (?P<name>[π∞]|[^\W\d_](?:[^\Wπ{_RAISED}]|[\u0300-\u036f])*)
    |(?P<operator>\*\*|&&|[<>=!]=|!(?!!)|/(?!/)|[-+*^()\[\]{{}},<>=|&~√≤≥≠∧∨¬])
    |(?P<unknown>//|!!|.)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Token:
    kind: Literal["number", "name", "operator", "end"]
    text: str
    source: str
    start: int
    library: str = ""  # "np." in `np.sin`

    def error(self, message: str) -> InputValueError:
        """Return an error that shows the text around this token, with a caret under it."""
        text = "".join(c if c.isprintable() else " " for c in self.source)
        before, after = text[: self.start], text[self.start :]
        before = before if len(before) <= 50 else "..." + before[-47:]
        after = after if len(after) <= 25 else after[:22] + "..."
        width = sum(map(_columns, before))
        return InputValueError(f"{message}\n  {before}{after}\n  {' ' * width}^")


def tokenize(source: str) -> list[Token]:
    """Return the tokens of `source`, the last of them of kind "end"."""
    if len(source) > MAX_LENGTH:
        raise InputValueError(
            f"the text has {len(source):,} characters, and the limit is {MAX_LENGTH:,}. "
            "Build larger models in Python, with symad.Function."
        )
    return [*_scan(source.translate(_PLAIN), source, 0), Token("end", "", source, len(source))]


def _scan(text: str, source: str, offset: int) -> Iterator[Token]:
    for match in _TOKEN.finditer(text):
        word, start = match[0], offset + match.start()
        if match["number"]:
            yield Token("number", word, source, start)
        elif match["raised"]:
            yield from (Token("operator", sign, source, start) for sign in "^(")
            yield from _scan(word.translate(_LOWERED), source, start)
            yield Token("operator", ")", source, start + len(word) - 1)
        elif match["operator"] or word in _KEYWORDS:
            yield Token("operator", _SPELLINGS.get(word, word), source, start)
        elif not match["space"]:
            name = unicodedata.normalize("NFKC", match["name"] or "")
            token = Token("name", name, source, start, match["library"] or "")
            if not (name.isidentifier() or name == "∞"):
                raise token.error(_ADVICE.get(word, f"cannot read {word[:20]!r}"))
            yield token


def _columns(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
