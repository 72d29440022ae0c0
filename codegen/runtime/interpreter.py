"""Run a program without compiling it, with the bits that its compiled kernels give.

A tape is the program with each op replaced by the address of a handler, which is emitted by the
same code as the kernels and compiled once in a process. So the first result costs no time in LLVM.
"""

from array import array
from itertools import chain

from ..functions import FUNCTIONS
from ..ir import DOUBLE, INT, POINTER, Module, Value, select
from ..machine import LOCK, Code, host
from ..program import PRIMITIVES, Program
from . import system
from .layout import NO_MEMORY

_OWN = frozenset({"const", "input", "store", "clear", "interpret"})
_handlers: dict[str, int] = {}
_code: list[Code] = []


def can_run(ops: set[str]) -> bool:
    return all(op in PRIMITIVES or op in FUNCTIONS or op in _OWN for op in ops)


def record(program: Program, ops: set[str], sizes: list[int]) -> tuple[int, array]:
    """Return a point kernel, and the tape to give it. `sizes` counts each result's doubles."""
    with LOCK:
        if missing := sorted((ops | _OWN) - _handlers.keys()):
            module = host().module()
            for op in missing:
                (_define_interpret if op == "interpret" else _define_handler)(module, op)
            _code.append(Code(module, host(), level=0))
            _handlers.update({op: _code[-1].addresses[f"run.{op}"] for op in missing})
    endings = [("clear", result, size) for result, size in enumerate(sizes)] + [
        ("store", result, len(parts) * element + k, register)
        for result, element, parts in program.stores
        for k, register in enumerate(parts)
    ]
    words = list(chain([len(program.code) + len(endings)], *program.code, *endings))
    return _handlers["interpret"], array("q", map(_handlers.get, words, words))  # type: ignore[arg-type]


def _define_interpret(module: Module, name: str) -> None:
    b = module.function(f"run.{name}", INT, [POINTER] * 3)
    arguments, results, tape = b.parameters
    count = tape.load()
    registers = system.python(b, "PyMem_RawMalloc", POINTER, 8 * count)
    b.finish_if(registers.eq(0), NO_MEMORY)
    with b.loop(0, count, carried=[tape.at(1)]) as steps:
        (here,) = steps.carried
        operands = here, registers.at(steps.index), registers, arguments, results
        steps.carried = [b.call(here.load(POINTER), *operands, result=POINTER)]
    system.python(b, "PyMem_RawFree", "void", registers)
    b.finish(0)


def _define_handler(module: Module, op: str) -> None:
    """Define a function that runs one instruction, and returns where the next one starts."""
    b = module.function(f"run.{op}", POINTER, [POINTER] * 5)
    here, target, registers, arguments, results = b.parameters
    words: list[Value] = []

    def word() -> Value:
        words.append(here.at(1 + len(words)).load())
        return words[-1]

    def operand(kind: str = "d") -> Value:
        value = registers.at(word()).load(DOUBLE)
        return value.ne(0) if kind == "b" else value

    if op == "const":
        target.store(word())
    elif op == "input":
        target.store(arguments.at(word()).load(POINTER).at(word()).load(DOUBLE))
    elif op == "store":
        results.at(word()).load(POINTER).at(word()).store(operand())
    elif op == "clear":
        system.clear(results.at(word()).load(POINTER), 8 * word())
    elif op in PRIMITIVES:
        *kinds, returned = list(PRIMITIVES[op].signature)
        value = PRIMITIVES[op].emit(*map(operand, kinds))
        target.store(select(value, 1.0, 0.0) if returned == "b" else value)
    else:
        target.store(FUNCTIONS[op].emit(*[operand() for _ in range(FUNCTIONS[op].arity)]))
    b.finish(here.at(1 + len(words)))
