"""The memory of fixed size that one function of a kernel needs while it runs."""

from ..ir import INT, Builder, Value
from .abi import NO_MEMORY, Workspace

MOST_STACK_WORDS = 4096


class Scratch:
    """It holds small buffers, and the values that pass from one function to another."""

    def __init__(self, b: Builder) -> None:
        self.b, self.pointer, self.words = b, b.new_pointer(), 0
        # For each register that is kept here: the word, kind and width of each of its parts.
        self.slots: dict[int, list[tuple[int, str, int]]] = {}
        self._free: dict[int, list[int]] = {}

    def take(self, words: int) -> int:
        if self._free.get(words):
            return self._free[words].pop()
        alignment = min(words & -words, 8) or 1
        start = -(-self.words // alignment) * alignment
        self.words = start + words
        return start

    def give_back(self, start: int, words: int) -> None:
        self._free.setdefault(words, []).append(start)

    def provide(self, workspace: Value) -> None:
        """Give the finished function its memory: on the stack, or else from this parameter."""
        inner, module = self.b, self.b.module
        if self.words <= MOST_STACK_WORDS:
            inner.put_on_stack(self.pointer, self.words)
            return
        name, inner.name = inner.name, f"{inner.name}.body"
        module.functions[inner.name] = inner
        b = module.function(name, INT, [])
        b.parameters = [Value(b, x.name, x.kind, x.width) for x in inner.parameters]
        source = Workspace(b.parameters[inner.parameters.index(workspace)])
        inner.parameters.append(self.pointer)
        mark, memory = source.mark(), source.allocate(self.words)
        b.finish_if(memory.eq(0), NO_MEMORY)
        status = b.call(inner, *b.parameters, memory)
        source.release(mark)
        b.finish(status)
