"""Closed forms: signs that do not depend on how a model was written, and steps for large ones."""

import sympy as sp

import symad

a, b, x = sp.symbols("a b x")

print("One expression, written three ways:")
ways = [(a - x) * (x - b) ** 3, -((x - a) * (x - b) ** 3), (x - a) * (b - x) ** 3]
for way in ways:
    print(f"  {way!s:24} -> {symad.canonical(way)}")
assert len({symad.canonical(way) for way in ways}) == 1

print("\nThe slope of a logistic curve:")
curve = 1 / (1 + sp.exp(-a * (x - b)))
print("  sympy.diff:", sp.diff(curve, b))
print("  symad.diff:", symad.diff(curve, b))
assert sp.simplify(symad.diff(curve, b) - sp.diff(curve, b)) == 0

print("\nThe slope of an iterated map, whose tree doubles with each round, as steps:")
iterated = x
for _ in range(4):
    iterated = sp.sin(iterated) + sp.cos(iterated)
slope = symad.Function(x, iterated).diff(x)
assignments, (result,) = slope.steps
for name, value in assignments:
    print(f"  {name} = {value}")
print("  slope =", result)

# Steps are also a way to write a model.
rebuilt = symad.Function(x, result, steps=assignments)
assert abs(rebuilt(0.3) / sp.diff(iterated, x).subs(x, 0.3) - 1) < 1e-12
