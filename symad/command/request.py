"""Turn the formula, `--at` and `--wrt` into one consistent request."""

import re
from dataclasses import dataclass, replace

import sympy

from symad.command.parser import parse_formula, parse_value
from symad.command.tokens import tokenize
from symad.errors import InputValueError

_MEANT = {"E": "Euler's number is e", **dict.fromkeys("Iij", "The imaginary unit is 1j")}


@dataclass(frozen=True)
class Request:
    expr: sympy.Expr
    variables: list[sympy.Symbol]
    wrt: list[sympy.Symbol]
    point: list[float | complex] | None  # a value for each variable

    @property
    def is_by_complex(self) -> bool:
        return any(variable.is_complex for variable in self.wrt)


def read_request(text: str, at: str | None, wrt: str | None) -> Request:
    values = {} if at is None else _read_point(at)
    chosen = [] if wrt is None else _read_names(wrt)
    declared = {name: sympy.Symbol(name) for name in [*chosen, *values]}
    for name, value in values.items():
        if isinstance(value, complex):
            declared[name] = sympy.Symbol(name, complex=True)
    formula = parse_formula(text, declared)
    others = sorted(_free(formula.expr) - set(formula.arguments), key=_natural_order)
    variables = [*formula.arguments, *others]
    known = [variable.name for variable in variables]
    if not variables:
        raise InputValueError("the formula has no variable to differentiate by. Try: symad 'x^2'")
    if strangers := [name for name in declared if name not in known]:
        raise InputValueError(
            f"the formula has no variable {', '.join(strangers)}; it has {', '.join(known)}. "
            "Letters that touch make one name, so write x*y for a product."
        )
    if at is not None and (missing := [name for name in known if name not in values]):
        hints = "".join(f" {_MEANT[name]}, if that is meant." for name in missing if name in _MEANT)
        raise InputValueError(
            f"--at gives no value for {', '.join(missing)}. Add one, as in {missing[0]}=1.{hints}"
        )
    by = [declared[name] for name in chosen] or list(formula.arguments) or variables
    return Request(formula.expr, variables, by, [values[n] for n in known] if values else None)


def _read_point(text: str) -> dict[str, float | complex]:
    """Read `x=1 y=2`, `x=1,y=2` or `x = pi/2; y = -1`."""
    tokens = tokenize(text.replace(";", ","))
    starts = [i - 1 for i, token in enumerate(tokens) if token.text == "="]
    if not starts or starts[0] != 0:
        raise tokens[0].error("--at takes name=value, as in --at x=1 y=2")
    values = {}
    for start, end in zip(starts, [*starts[1:], len(tokens) - 1], strict=True):
        name = tokens[start]
        if name.kind != "name":
            raise name.error("expected the name of a variable before =")
        if name.text in values:
            raise name.error(f"{name.text} has a value already")
        if tokens[end - 1].text == ",":
            end -= 1
        stop = replace(tokens[end], kind="end", text="")
        values[name.text] = parse_value([*tokens[start + 2 : end], stop])
    return values


def _read_names(text: str) -> list[str]:
    *tokens, end = (token for token in tokenize(text) if token.text != ",")
    found: list[str] = []
    for token in tokens or [end]:
        if token.kind != "name":
            raise token.error("--wrt takes names, as in --wrt x y")
        if token.text in found:
            raise token.error(f"--wrt has {token.text} already")
        found.append(token.text)
    return found


def _free(expr: sympy.Basic) -> set[sympy.Symbol]:
    """Return the free symbols. SymPy's own search evaluates the body of a Sum, which can fail."""
    if isinstance(expr, sympy.Sum | sympy.Product):
        return _free(expr.function) - set(expr.variables)
    return {expr} if expr.is_Symbol else set().union(*map(_free, expr.args))


def _natural_order(symbol: sympy.Symbol) -> tuple[str, str]:
    """Put x2 before x10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), symbol.name.lower()), symbol.name
