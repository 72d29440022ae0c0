"""Read a typed formula into SymPy by recursive descent. Nothing in it is ever executed."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import sympy

from symad.command import names, terms
from symad.command.terms import Refusal, Term
from symad.command.tokens import Token, tokenize
from symad.errors import InputValueError

MAX_DEPTH = 40

T = TypeVar("T")

_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_RELATIONS = {
    **{"<": sympy.Lt, "<=": sympy.Le, ">": sympy.Gt, ">=": sympy.Ge},
    **{"==": sympy.Eq, "!=": sympy.Ne},
}


@dataclass(frozen=True)
class Formula:
    expr: sympy.Expr
    arguments: tuple[sympy.Symbol, ...]  # those of a leading `f(x, y) =`


def parse_formula(text: str, declared: Mapping[str, sympy.Symbol] | None = None) -> Formula:
    """Return the formula in `text`. The `declared` names are variables, even `e` and `pi`."""
    tokens, variables = tokenize(text), dict(declared or {})
    head, body = _split_head(tokens)
    arguments = [variables.setdefault(name, sympy.Symbol(name)) for name in dict.fromkeys(head)]
    return Formula(_Parser(body, variables).whole().expr, tuple(arguments))


def parse_value(tokens: list[Token]) -> float | complex:
    """Return the constant that `tokens` spell, such as `pi/2` or `1+2j`."""
    value = _Parser(tokens, None).whole().value
    if value is None:
        raise tokens[0].error("a value must be a number, such as 2.5, pi/2 or 1+2j")
    # `1+0j` asks for a complex variable, although its value is real.
    is_complex = not value.is_real or any(
        t.text.endswith(("j", "J")) and t.kind == "number" for t in tokens
    )
    return complex(value) if is_complex else float(value)


def _split_head(tokens: list[Token]) -> tuple[list[str], list[Token]]:
    """Return the argument names of a leading `f(x, y) =` or `y =`, and the tokens after it."""
    texts = [token.text for token in tokens]
    if "=" not in texts:
        return [], tokens
    end = texts.index("=")
    arguments = texts[2:end:2]
    pattern = ["name" if token.kind == "name" else token.text for token in tokens[:end]]
    if pattern not in (["name"], ["name", "(", *(["name", ","] * len(arguments))[:-1], ")"]):
        return [], tokens
    return arguments, tokens[end + 1 :]


class _Parser:
    """One method for each level of precedence, the loosest first."""

    def __init__(self, tokens: list[Token], variables: Mapping[str, sympy.Symbol] | None) -> None:
        self.tokens = tokens
        self.variables = variables  # None where only constants may appear
        self.position = 0
        self.depth = 0
        self.closer = ""  # of the innermost open bracket or bar

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def take(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, *texts: str) -> Token | None:
        return self.take() if self.next.text in texts else None

    def whole(self) -> Term:
        first, term = self.next, self.choice()
        if self.next.kind != "end":
            raise self.unexpected()
        if term.is_condition:
            raise first.error("a condition has no derivative; use it as in where(x > 0, x, 0)")
        return term

    def choice(self) -> Term:
        term = self.either()
        if not (token := self.accept("if")):
            return term
        test = self.either()
        if not self.accept("else"):
            raise self.next.error("expected `else`, as in: x if x > 0 else 0")
        return _build(token, terms.where, test, term, self.nested(self.choice))

    def either(self) -> Term:
        first, parts = self.next, [self.both()]
        while self.accept("or") or (self.closer != "|" and self.accept("|")):
            parts.append(self.both())
        return _join(first, partial(terms.connect, sympy.Or), parts)

    def both(self) -> Term:
        first, parts = self.next, [self.comparison()]
        while self.accept("and"):
            parts.append(self.comparison())
        return _join(first, partial(terms.connect, sympy.And), parts)

    def comparison(self) -> Term:
        if token := self.accept("not"):
            return _build(token, terms.connect, sympy.Not, self.nested(self.comparison))
        first, left, links = self.next, self.sum(), []
        while token := self.accept(*_RELATIONS):
            right = self.sum()
            links.append(_build(token, terms.compare, _RELATIONS[token.text], left, right))
            left = right
        return _join(first, partial(terms.connect, sympy.And), links or [left])

    def sum(self) -> Term:
        first, parts = self.next, [self.product()]
        while token := self.accept("+", "-"):
            term = self.product()
            parts.append(term if token.text == "+" else _build(token, terms.negative, term))
        return _join(first, partial(terms.apply, sympy.Add), parts)

    def product(self) -> Term:
        first, parts = self.next, [self.signed()]
        while True:
            if token := self.accept("/"):
                divisor = self.signed()
                if self.at_factor(divisor):
                    raise self.next.error("is this above or below the line? Write a/(b*c) or a/b*c")
                parts.append(_build(token, terms.reciprocal, divisor))
            elif self.accept("*") or self.at_factor(parts[-1]):
                parts.append(self.signed())
            else:
                return _join(first, partial(terms.apply, sympy.Mul), parts)

    def at_factor(self, left: Term) -> bool:
        """Return whether the next token multiplies `left` with no sign between, as in `2x`."""
        if self.next.text == "|":
            return self.closer != "|" and not left.is_condition
        return self.next.kind == "name" or self.next.text in (*_BRACKETS, "√")

    def signed(self) -> Term:
        if token := self.accept("+", "-"):
            term = self.nested(self.signed)
            return term if token.text == "+" else _build(token, terms.negative, term)
        base = self.atom()
        if token := self.accept("!"):
            base = _build(token, names.FUNCTIONS["factorial"].build, base)
        if not (token := self.accept("^")):
            return base
        exponent = self.nested(self.signed)
        last = self.tokens[self.position - 1]
        touches = last.kind != "operator" and last.start + len(last.text) == self.next.start
        # `x^2y` is a monomial, but `e^2x` is as likely to mean e^(2x).
        if base.value is not None and touches and self.at_factor(exponent):
            raise self.next.error("is this in the exponent? Write a^(b*c) or a^b*c")
        return _build(token, terms.apply, sympy.Pow, base, exponent)

    def atom(self) -> Term:
        token = self.take()
        if token.kind == "number":
            return _build(token, terms.literal, token.text)
        if token.kind == "name":
            return self.call(token) if self.next.text in _BRACKETS else self.name(token)
        if token.text in _BRACKETS:
            return self.enclosed(token, self.choice)
        if token.text == "|":
            return _build(token, terms.apply, sympy.Abs, self.enclosed(token, self.choice))
        if token.text == "√":
            return _build(token, names.FUNCTIONS["sqrt"].build, self.bare_argument(token))
        raise token.error("expected a number, a name or an opening bracket")

    def name(self, token: Token) -> Term:
        name = token.text
        is_free = self.variables is not None and not token.library
        if self.variables and is_free and name in self.variables:
            return Term(self.variables[name])
        constants = names.CONSTANTS if is_free else names.CONSTANTS | names.LETTER_CONSTANTS
        if name in constants:
            return terms.constant(constants[name])
        if name in names.TRUTHS:
            return terms.truth(names.TRUTHS[name])
        if name.lower() in names.NOT_FINITE:
            raise token.error("numbers must be finite")
        if names.is_prefix(name):
            return self.prefix_call(token)
        if not is_free:
            raise token.error(f"`{name}` is not a known constant")
        return Term(sympy.Symbol(name))

    def prefix_call(self, token: Token) -> Term:
        """Read the rest of `sin x` or `sin^2(x)`."""
        if not (caret := self.accept("^")):
            return _call(token, [self.bare_argument(token)])
        exponent = self.nested(self.atom) if self.next.text != "-" else terms.integer(-1)
        if not (exponent.expr.is_Integer and exponent.expr > 0):
            raise caret.error("write an inverse as asin(x), and a power as sin(x)^n")
        value = _call(token, [self.bare_argument(token)])
        return _build(caret, terms.apply, sympy.Pow, value, exponent)

    def bare_argument(self, function: Token) -> Term:
        is_enclosed = self.next.text in (*_BRACKETS, "|")
        advice = f"put the argument of {function.text} in brackets"
        if self.next.kind not in ("name", "number") and not is_enclosed:
            raise self.next.error(advice)
        argument = self.nested(self.atom)
        signs = ("^", "!") if function.text == "√" else ("^", "!", "/")
        continues = self.at_factor(argument) and not names.is_prefix(self.next.text)
        if not is_enclosed and (continues or self.next.text in signs):
            raise self.next.error(f"is this part of the argument? To say, {advice}")
        return argument

    def call(self, token: Token) -> Term:
        name = token.text.lower()
        if name == "piecewise":
            branches = self.enclosed(self.take(), lambda: self.listed(lambda: self.group(2)))
            return _build(token, terms.piecewise, *branches)
        if name in names.SERIES:
            parts = self.enclosed(self.take(), self.body_and_range)
            return _build(token, terms.series, names.SERIES[name], *parts)
        if names.function(token.text) is None:
            close = difflib.get_close_matches(name, names.FUNCTIONS, n=1, cutoff=0.7)
            guess = f" Did you mean {close[0]}?" if close else ""
            raise token.error(
                f"`{token.text}` is not a known function.{guess} "
                f"For a product, write {token.text}*(...)"
            )
        opener = self.take()
        arguments = self.enclosed(opener, lambda: self.listed(self.choice))
        if opener.text == "[" and len(arguments) == 2:
            if token.text in names.MATHEMATICA and not token.library:
                return _build(token, names.MATHEMATICA[token.text].build, *arguments)
            if (callee := names.function(token.text)) in names.UNCLEAR_IN_BRACKETS:
                usual = names.UNCLEAR_IN_BRACKETS[callee]
                raise opener.error(f"are these Mathematica's arguments or SymPy's? Write {usual}")
        return _call(token, arguments)

    def body_and_range(self) -> list[Term]:
        body = self.choice()
        if not self.accept(","):
            raise self.next.error("expected a range, as in Sum(x^k, (k, 0, 5))")
        return [body, *self.group(3)]

    def group(self, count: int) -> list[Term]:
        """Read a branch `(value, condition)` or a range `(index, first, last)`."""
        token = self.take()
        if token.text in _BRACKETS:
            items = self.enclosed(token, lambda: self.listed(self.choice))
            if len(items) == count:
                return items
        shape = "(value, condition)" if count == 2 else "(index, first, last)"
        raise token.error(f"expected {shape}")

    def listed(self, read: Callable[[], T]) -> list[T]:
        items = [read()]
        while self.accept(","):
            items.append(read())
        return items

    def enclosed(self, opener: Token, read: Callable[[], T]) -> T:
        outer, self.closer = self.closer, _BRACKETS.get(opener.text, "|")
        inside = self.nested(read)
        if self.next.kind == "end":
            raise opener.error(f"this `{opener.text}` is never closed")
        if not self.accept(self.closer):
            raise self.unexpected()
        self.closer = outer
        return inside

    def nested(self, read: Callable[[], T]) -> T:
        if self.depth == MAX_DEPTH:
            raise self.next.error(f"this is nested deeper than the limit of {MAX_DEPTH} levels")
        self.depth += 1
        inside = read()
        self.depth -= 1
        return inside

    def unexpected(self) -> InputValueError:
        token = self.next
        if token.kind == "number":
            return token.error("an operator is missing before this number")
        advice = {
            ",": "; write decimals with a point, as in 1.5, and give one formula at a time",
            "=": "; compare with ==, and give a formula alone or as f(x) = ...",
        }
        return token.error(f"unexpected `{token.text}`{advice.get(token.text, '')}")


def _call(token: Token, arguments: list[Term]) -> Term:
    callee = names.function(token.text)
    assert callee is not None
    if token.text == "sinc" and token.library not in ("", "sp.", "sympy."):
        raise token.error(f"{token.library}sinc(x) is sinc(pi*x) here; write that")
    if callee.counts and len(arguments) not in callee.counts:
        counts = " or ".join(map(str, callee.counts))
        noun = "argument" if counts == "1" else "arguments"
        raise token.error(f"{token.text} takes {counts} {noun}, not {len(arguments)}")
    return _build(token, callee.build, *arguments)


def _join(token: Token, build: Callable[..., Term], parts: list[Term]) -> Term:
    return parts[0] if len(parts) == 1 else _build(token, build, *parts)


def _build(token: Token, build: Callable[..., Term], *args: object) -> Term:
    try:
        return build(*args)
    except Refusal as refusal:
        raise token.error(str(refusal)) from None
