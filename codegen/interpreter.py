"""Run a program without compiling it, with the bits that its compiled kernels give.

A tape is the program with each op replaced by the address of a handler, which is emitted by the
same code as the kernels and compiled once in a process. So the first result costs no time in LLVM.
Loops and calls become jumps and moves.
"""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .functions import FUNCTIONS
from .ir import BOOL, DOUBLE, INT, POINTER, Module, Value, at_least, at_most, select
from .kernels import memory
from .kernels.abi import NO_MEMORY, TOO_SLOW, WRONG_LENGTHS, ArrayLayout, Descriptor, Workspace
from .kernels.primitives import KINDS, PRIMITIVES
from .machine import LOCK, Code, host
from .program import SIGNATURES, Block, Call, Loop, Program, Subroutine, Type
from .program.work import Estimates

_MOST_STACK_REGISTERS = 1024
_STATUS, _PATIENCE = -1, -2  # registers of the interpreter's own
_handlers: dict[str, int] = {}
_code: list[Code] = []


def record(
    program: Program, arrays: Mapping[int, ArrayLayout], estimates: Estimates, patience: int
) -> tuple[int, array]:
    """Return a point kernel, and the tape to give it.

    Once its loops have taken `patience` nanoseconds, it gives up with `TOO_SLOW`.
    """
    tape = _Tape(program, arrays, estimates)
    words: list[Any] = [tape.registers, patience, *tape.words]

    def resolved() -> tuple[int, array]:
        return _handlers["interpret"], array("q", [*map(_handlers.get, words, words)])  # type: ignore[arg-type]

    try:
        return resolved()
    except (KeyError, TypeError):  # Some op has no handler yet, and is still a string.
        _compile_handlers({"interpret", *(word for word in words if type(word) is str)})
    return resolved()


def _compile_handlers(ops: set[str]) -> None:
    with LOCK:
        if missing := sorted(ops - _handlers.keys()):
            module = host().module()
            for op in missing:
                (_define_interpret if op == "interpret" else _define_handler)(module, op)
            _code.append(Code(module, host(), level=0))
            _handlers.update({op: _code[-1].addresses[f"run.{op}"] for op in missing})


class _Tape:
    """Each entry is an op, its literals, its operands, and the register that it defines."""

    def __init__(
        self, program: Program, arrays: Mapping[int, ArrayLayout], estimates: Estimates
    ) -> None:
        self._estimates = estimates
        self.program, self.arrays, self.registers = program, arrays, len(program.code)
        self.words: list[Any] = []
        # Where each subroutine starts, and the register that holds where it returns to.
        self._entries: dict[Subroutine, tuple[int, int]] = {}
        skip = self._jump("jump")
        for subroutine in program.subroutines.values():
            self._entries[subroutine] = len(self.words), (link := self._new_register())
            self._scoped(subroutine.body)
            self.words += "return", link
        self._land(skip)
        start, rest = program.split_at_requirements()
        self._block(start)
        for requirement in program.requirements:
            self.words += "fail_if", WRONG_LENGTHS, 0, requirement
        self._block(rest)
        for result, port in enumerate(program.results):
            self.words += "clear", result, port.words
        for result, element, parts in program.stores:
            for k, register in enumerate(parts, len(parts) * element):
                self.words += "store", result, k, register
        for status, fault in enumerate(program.faults, 1):
            self.words += "fail_if", status, 1, fault
        self.words.append("end")

    def _new_register(self) -> int:
        self.registers += 1
        return self.registers - 1

    def _jump(self, op: str, *operands: int) -> int:
        """Add a jump forwards. Its distance, in words from its own start, is its first word."""
        self.words += op, None, *operands
        return len(self.words) - len(operands) - 2

    def _land(self, jump: int) -> None:
        self.words[jump + 1] = len(self.words) - jump

    def _move(self, sources: Iterable[int], targets: Iterable[int]) -> None:
        for source, target in zip(sources, targets, strict=True):
            self.words += "move", source, target

    def _block(self, block: Sequence[int | Loop | Call]) -> None:
        code, words = self.program.code, self.words
        for statement in block:
            if type(statement) is int:
                instruction = code[statement]
                if instruction[0] == "load":
                    dtype = self.arrays[code[instruction[2]][1]].dtype
                    instruction = (f"load.{dtype.replace('?', 'B')}", *instruction[1:])
                elif instruction[0] == "table":
                    instruction = "int", np.frombuffer(instruction[1]).ctypes.data
                words += instruction
                words.append(statement)
            elif isinstance(statement, Loop):
                self._loop(statement)
            elif isinstance(statement, Call):
                start, link = self._entries[statement.subroutine]
                self._move(statement.arguments, statement.subroutine.parameters)
                words += "call", start - len(words), link
                self._move(statement.subroutine.results, statement.results)

    def _mark(self, block: Block) -> list:
        """Return the words that free what a block takes from the workspace."""
        if not any(type(s) is int and self.program.code[s][0] == "allocate" for s in block):
            return []
        self.words += "mark", (mark := self._new_register())
        return ["release", mark]

    def _scoped(self, block: Block) -> None:
        release = self._mark(block)
        self._block(block)
        self.words += release

    def _loop(self, loop: Loop) -> None:
        own: Block = [s for s in loop.test + loop.body if not isinstance(s, Loop)]
        time = int(self._estimates.of_block(own).interpreted) + 10
        if loop.stop is None:
            self.words += "afford", time, loop.count
        self._move(loop.starts, loop.carried)
        self.words += "int", 0, loop.index
        release = self._mark(loop.test + loop.body)
        exits = [top := self._jump("jump_at_end", loop.index, loop.count)]
        self._block(loop.test)
        exits += [] if loop.stop is None else [self._jump("jump_if", loop.stop)]
        self._block(loop.body)
        # By way of the finals, since an update may itself be a carried value.
        self._move(loop.updates, loop.finals)
        self._move(loop.finals, loop.carried)
        self.words += release
        self.words += "repeat", top - len(self.words), time, loop.index
        for jump in exits:
            self._land(jump)
        self.words += release
        self._move(loop.carried, loop.finals)


def _define_interpret(module: Module, name: str) -> None:
    b = module.function(f"run.{name}", INT, [POINTER] * 4)
    *context, tape = b.parameters
    count, workspace = tape.load() + 2, Workspace(context[2])
    mark, stack = workspace.mark(), b.allocate(_MOST_STACK_REGISTERS)
    words = b.branch_value(count > _MOST_STACK_REGISTERS, stack, lambda: workspace.allocate(count))
    b.finish_if(words.eq(0), NO_MEMORY)
    registers = words.at(2)
    registers.at(_STATUS).store(0)
    registers.at(_PATIENCE).store(tape.at(1).load())
    with b.loop(0, 1 << 62, carried=[tape.at(2)]) as steps:
        (here,) = steps.carried
        steps.stop_if(here.eq(0))
        steps.carried = [b.call(here.load(POINTER), here, registers, *context, result=POINTER)]
    status = registers.at(_STATUS).load()
    workspace.release(mark)
    b.finish(status)


class _Handler:
    """A function that runs one entry of a tape. It returns the next one, or null to stop."""

    def __init__(self, module: Module, op: str) -> None:
        self.b = module.function(f"run.{op}", POINTER, [POINTER] * 5)
        self.here, self.registers, self.arguments, self.results, workspace = self.b.parameters
        self.workspace, self._length = Workspace(workspace), 1

    def word(self) -> Value:
        self._length += 1
        return self.here.at(self._length - 1).load()

    def register(self) -> Value:
        return self.registers.at(self.word())

    def operand(self, kind: str) -> Value:
        return self.register().load().ne(0) if kind == BOOL else self.register().load(kind)

    def following(self) -> Value:
        return self.here.at(self._length)

    def fail_if(self, condition: Value, status: Value | int) -> None:
        with self.b.when(condition):
            self.registers.at(_STATUS).store(status)
            self.b.finish(0)


def _define_handler(module: Module, name: str) -> None:
    h, (op, _, dtype) = _Handler(module, name), name.partition(".")
    if op in _CONTROL:
        h.b.finish(_CONTROL[op](h) or h.following())
        return
    if op in FUNCTIONS:
        value = FUNCTIONS[op].emit(*[h.operand(DOUBLE) for _ in range(FUNCTIONS[op].arity)])
    else:
        given = [h.word() for _ in range(SIGNATURES[op].literals)]
        given += [h.operand(KINDS[Type(letter)]) for letter in SIGNATURES[op].operands]
        if op == "load":
            value = _load(np.dtype(dtype), *given)
        else:
            value = PRIMITIVES[op](*given) if op in PRIMITIVES else _INSTRUCTIONS[op](h, *given)
    target = h.register()
    if value is not None:
        target.store(value.cast("zext", INT) if value.kind == BOOL else value)
    h.b.finish(h.following())


def _load(dtype: np.dtype, part: Value, array: Value, is_valid: Value, offset: Value) -> Value:
    start, kind = Descriptor(array).data.at(part), memory.element_kind(dtype)
    return memory.widened(memory.load(start, offset, is_valid, kind, dtype.itemsize), dtype)


def _allocate(h: _Handler, is_cleared: Value, size: Value) -> Value:
    words = at_most(at_least(size, 0), memory.MOST_WORDS)
    start = h.workspace.allocate(words)
    h.fail_if(start.eq(0), NO_MEMORY)
    start.clear(select(is_cleared.eq(0), 0, 8 * words))
    return start


def _result(h: _Handler, is_cleared: Value, number: Value, size: Value) -> Value:
    (start := h.results.at(number).load(POINTER)).clear(8 * size * is_cleared)
    return start


def _write(*, is_added: bool) -> Callable[..., None]:
    def write(h: _Handler, start: Value, is_valid: Value, element: Value, value: Value) -> None:
        memory.Buffer(start, 1).write(element, is_valid, value, is_added=is_added)

    return write


_INSTRUCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["const", "int", "truth"], lambda h, bits: bits),
    "input": lambda h, port, offset: h.arguments.at(port).load(POINTER).at(offset).load(),
    "int_input": lambda h, port: h.arguments.at(port).load(POINTER).load(),
    "array": lambda h, port: h.arguments.at(port).load(),
    "length": lambda h, axis, array: Descriptor(array).length(axis),
    "stride": lambda h, axis, array: Descriptor(array).stride(axis),
    "allocate": _allocate,
    "result": _result,
    **dict.fromkeys(
        ["read", "read_int", "lookup", "lookup_int"],
        lambda h, start, valid, at: memory.Buffer(start, 1).read(at, valid, INT),
    ),
    **dict.fromkeys(["write", "write_int"], _write(is_added=False)),
    "accumulate": _write(is_added=True),
}


def _jump_if(condition: Callable[[_Handler], Value]) -> Callable[[_Handler], Value]:
    def jump(h: _Handler) -> Value:
        target = h.here.at(h.word())
        return select(condition(h), target, h.following())

    return jump


def _move(h: _Handler) -> None:
    value = h.operand(INT)
    h.register().store(value)


def _call(h: _Handler) -> Value:
    target, link = h.here.at(h.word()), h.register()
    link.store(h.following())
    return target


def _repeat(h: _Handler) -> Value:
    target, patience = h.here.at(h.word()), h.registers.at(_PATIENCE)
    patience.store(left := patience.load() - h.word())
    h.fail_if(left < 0, TOO_SLOW)
    (index := h.register()).store(index.load() + 1)
    return target


def _afford(h: _Handler) -> None:
    """Give up at once before a loop that would use up the patience."""
    rounds = h.registers.at(_PATIENCE).load() / h.word()
    h.fail_if(h.operand(INT) > rounds, TOO_SLOW)


def _fail_if(h: _Handler) -> None:
    status, truth = h.word(), h.word()
    h.fail_if(h.operand(INT).eq(truth), status)


# The entries that are no instructions. Each returns where to go on, or None for the next entry.
_CONTROL: dict[str, Callable[[_Handler], Value | None]] = {
    "jump": lambda h: h.here.at(h.word()),
    "jump_if": _jump_if(lambda h: h.operand(BOOL)),
    "jump_at_end": _jump_if(lambda h: h.operand(INT) >= h.operand(INT)),
    "afford": _afford,
    "repeat": _repeat,
    "call": _call,
    "return": lambda h: h.operand(POINTER),
    "move": _move,
    "mark": lambda h: h.register().store(h.workspace.mark()),
    "release": lambda h: h.workspace.release(h.operand(INT)),
    "clear": lambda h: h.results.at(h.word()).load(POINTER).clear(8 * h.word()),
    "store": lambda h: h.results.at(h.word()).load(POINTER).at(h.word()).store(h.operand(INT)),
    "fail_if": _fail_if,
    "end": lambda h: h.b.value(0, POINTER),
}
