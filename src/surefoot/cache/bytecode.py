"""What a function does with the names that it uses, read from its loaded bytecode.

The stack is followed only roughly. A use that is not understood counts as a read, which keeps its value in the key.
"""

import dis
import functools
import hashlib
import re
from collections import Counter
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, NamedTuple

# Methods that change a built-in container. Those in _RECORDING return nothing, as when code appends to a log.
_RECORDING = frozenset({"append", "appendleft", "extend", "add", "update", "insert", "clear", "discard", "remove"})
MUTATING = _RECORDING | {"pop", "popleft", "popitem", "setdefault", "sort", "reverse", "subtract", "move_to_end"}
_STORING = frozenset({"setdefault", "update", "append", "extend"})
# Stands for a key that is computed when the code runs.
ANY = ...

_CALLS = ("CALL", "CALL_KW")
_GIVES_NO_VALUE = re.compile(
    "POP_|JUMP|STORE_|DELETE_|RETURN_|END_FOR|NOP|RESUME|EXTENDED|NOT_TAKEN|LIST_|SET_|MAP_|DICT_"
)
_TESTS = re.compile("POP_JUMP.*|JUMP_IF.*|TO_BOOL|COPY")
_ONLY_LOOKS = re.compile("POP_|JUMP_IF|TO_BOOL|UNARY_NOT|CONTAINS_OP|IS_OP|COMPARE_OP")
_USES_ITS_OPERAND = re.compile("GET_ITER|FORMAT_|CONVERT_|UNPACK_|YIELD_VALUE|UNARY_|LIST_TO_TUPLE")
_COUNTS = frozenset({"len", "sum", "min", "max", "isinstance"})
_ENDS_A_PATH = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE", "JUMP_FORWARD", "JUMP_BACKWARD")


class Step(NamedTuple):
    kind: str  # a path starts with global, free, parameter, import or constant, and goes on with attribute or item
    name: Any


Path = tuple[Step, ...]


class Write(NamedTuple):
    target: Path  # empty where a variable is rebound
    how: Step  # the variable, attribute or item that is stored, or the method that is called
    is_sum: bool = False  # as in `n += 1` or `n = n - 1`
    is_reset: bool = False  # the function has not looked at what was there


class Import(NamedTuple):
    name: str
    members: tuple[str, ...]
    level: int


@dataclass
class Usage:
    """How a function uses names, including the functions and classes that are defined inside it."""

    digest: bytes = b""
    names: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)  # those that it reads, of any object
    tested: set[Path] = field(default_factory=set)  # as in `if client is None`
    wholes: set[Path] = field(default_factory=set)  # passed on, computed with or returned, and not just counted
    picked: set[Path] = field(default_factory=set)  # asked for a written key or a slice, as a memo is not
    globals: dict[str, None] = field(default_factory=dict)
    imports: dict[Import, None] = field(default_factory=dict)
    rebound: set[Step] = field(default_factory=set)
    writes: set[Write] = field(default_factory=set)
    stores: set[Step] = field(default_factory=set)  # roots that are given a new value, which `+=` does not do
    arguments: set[tuple[Path | None, Path]] = field(default_factory=set)  # each with what it is passed to
    calls: set[tuple[Path, Path | None]] = field(default_factory=set)  # what is called, with its first argument
    loads: Counter[Path] = field(default_factory=Counter)
    selections: Counter[Path] = field(default_factory=Counter)  # loads that only take an attribute
    recordings: Counter[Step] = field(default_factory=Counter)  # loads that only count or log

    def used(self) -> set[Path]:
        """The values whose content may bear on what the function gives."""
        return self.wholes | self.picked

    def only_records(self, root: Step) -> bool:
        return 0 < self.recordings[root] == self.loads[root,]


@functools.lru_cache(maxsize=4096)
def usage_of(code: CodeType) -> Usage:
    usage = Usage(_digest(code))
    count = code.co_argcount + code.co_kwonlyargcount
    known: dict[str, Path | None] = {name: (Step("parameter", name),) for name in code.co_varnames[:count]}
    _Reader(usage, known | {name: (Step("free", name),) for name in code.co_freevars}).read(code)
    return usage


def _digest(code: CodeType) -> bytes:
    """A digest of the code without its file and line numbers, so that moving it changes nothing."""

    def constant(value: object) -> object:
        if isinstance(value, CodeType):
            return _digest(value)
        if isinstance(value, frozenset):
            return sorted(ascii(constant(each)) for each in value)
        return tuple(map(constant, value)) if isinstance(value, tuple) else value

    shape = (code.co_name, code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags)
    body = (code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, code.co_freevars)
    return hashlib.sha256(ascii((shape, body, constant(code.co_consts))).encode()).digest()


class _Reader:
    def __init__(self, usage: Usage, variables: dict[str, Path | None]) -> None:
        self._usage, self._variables = usage, variables
        self._stack: list[Path | None] = []
        self._augmented: Path | None = None
        self._is_counting = self._is_sum = self._is_slicing = False

    def read(self, code: CodeType) -> None:
        self._usage.names.update(code.co_names)
        self._free = code.co_freevars
        at_jumps: dict[int, list[Path | None]] = {}
        instructions, is_reached = list(dis.get_instructions(code)), True
        for each, following in zip(instructions, [*instructions[1:], instructions[-1]], strict=True):
            if not is_reached:
                self._stack = at_jumps.get(each.offset, [])
            if each.opcode in dis.hasjrel:
                at_jumps[each.argval] = self._resized(dis.stack_effect(each.opcode, each.arg, jump=True))
            self._follow(each, following)
            if self._stack and (top := self._stack[-1]) and _is_test(each, following):
                self._usage.tested.add(top)
            if each.opname not in ("SWAP", "EXTENDED_ARG", "LOAD_FAST", "LOAD_GLOBAL", "LOAD_CONST", "LOAD_ATTR"):
                self._is_sum = each.opname == "BINARY_OP" and each.argrepr[0] in "+-"
            if each.opname not in ("SWAP", "EXTENDED_ARG"):
                self._is_counting = each.opname == "BINARY_OP" and each.argrepr == "+="
            self._is_slicing = each.opname == "BUILD_SLICE"
            is_reached = each.opname not in _ENDS_A_PATH
        for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
            given = inner.co_varnames[: inner.co_argcount + inner.co_kwonlyargcount]
            known: dict[str, Path | None] = {name: (Step("parameter", None),) for name in given}
            _Reader(self._usage, known | {name: self._variables.get(name) for name in inner.co_freevars}).read(inner)

    def _resized(self, by: int) -> list[Path | None]:
        return [*self._stack, *[None] * by] if by >= 0 else self._stack[:by]

    def _pop(self) -> Path | None:
        return self._stack.pop() if self._stack else None

    def _push(self, path: Path | None, slots: int = 1) -> None:
        """Push a value on the modelled stack. A function that is about to be called takes a second slot."""
        self._stack += [*[None] * (slots - 1), path]
        if path:
            self._usage.loads[path] += 1

    def _follow(self, each: dis.Instruction, following: dis.Instruction) -> None:
        name, value, usage = each.opname, each.argval, self._usage
        effect = dis.stack_effect(each.opcode, each.arg, jump=False)
        if name in ("PRECALL", "KW_NAMES"):
            pass
        elif name in ("LOAD_CONST", "LOAD_SMALL_INT"):
            self._stack.append(None if isinstance(value, CodeType) else (Step("constant", value),))
        elif name in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            usage.globals[value] = None
            self._push((Step("global", value),), effect)
        elif "_FAST" in name or "DEREF" in name:
            self._variable(name, value)
        elif name in ("STORE_GLOBAL", "DELETE_GLOBAL"):
            self._rebind(Step("global", value), self._pop() if effect else None)
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            usage.attributes.add(value)
            if owner := self._pop():
                usage.selections[owner] += 1
                if value not in MUTATING and value != "get":
                    usage.wholes.add(owner)
                if value in MUTATING:
                    self._write(owner, Step("method", value), is_recording=value in _RECORDING)
            self._push(owner and (*owner, Step("attribute", value)), effect + 1)
        elif name in ("STORE_ATTR", "DELETE_ATTR"):
            self._write(self._pop(), Step("attribute", value))
            self._stack = self._resized(effect + 1)
        elif name in ("STORE_SUBSCR", "DELETE_SUBSCR"):
            key = self._pop()
            self._write(self._pop(), _item(key), is_recording=True)
            self._stack = self._resized(effect + 2)
        elif name == "BINARY_SUBSCR" or (name == "BINARY_OP" and each.argrepr == "[]"):
            key, owner = self._pop(), self._pop()
            usage.wholes.update(filter(None, [key]))
            usage.picked.update(filter(None, [owner] if self._is_slicing or _item(key).name is not ANY else ()))
            self._push(owner and (*owner, _item(key)))
        elif name == "BINARY_OP" and each.argrepr.endswith("="):
            usage.wholes.update(filter(None, [self._pop()]))
            self._augmented = self._pop()
            self._stack.append(None)
            if self._augmented and following.opname == "STORE_FAST":
                self._write(self._augmented, Step("method", "extend"))
        elif name == "COPY" and len(self._stack) >= value:
            self._stack.append(copied := self._stack[-value])
            # A copy for `x.a += 1` or `x[k] += 1` is no further use. One for `a = b = x` or `x or y` is.
            if copied and value == 1 and following.opname != "LOAD_ATTR":
                usage.loads[copied] += 1
        elif name == "SWAP" and len(self._stack) >= value:
            self._stack[-1], self._stack[-value] = self._stack[-value], self._stack[-1]
        elif name == "IMPORT_NAME":
            self._import(value)
        elif name == "IMPORT_FROM":
            owner = self._stack[-1] if self._stack else None
            self._stack.append(owner and (*owner, Step("attribute", value)))
        elif name in _CALLS:
            self._call(value, has_names=name == "CALL_KW")
        else:
            gives_a_value = not _GIVES_NO_VALUE.match(name)
            if not _ONLY_LOOKS.match(name) and (taken := gives_a_value - effect if effect < 0 else 0):
                usage.wholes.update(filter(None, self._stack[-taken:]))
            elif _USES_ITS_OPERAND.match(name) or (name.startswith("BUILD_") and not effect):
                usage.wholes.update(filter(None, self._stack[-1:]))
            self._stack = self._resized(effect)
            if self._stack and gives_a_value:
                self._stack[-1] = None

    def _variable(self, operation: str, value: Any) -> None:
        # Later Pythons join two such operations in one, as in STORE_FAST_LOAD_FAST.
        verbs = [word for word in operation.split("_") if word in ("LOAD", "STORE")]
        for verb, name in zip(verbs, value if isinstance(value, tuple) else [value], strict=False):
            known = self._variables.get(name)
            if verb == "LOAD":
                self._push(known)
                if known and len(known) > 1 and known[0].kind != "import":
                    self._usage.loads[known[:1]] += 1
            elif name in self._free and known == (Step("free", name),):
                self._rebind(Step("free", name), self._pop())
            else:
                stored = self._pop()
                # `log += [1]` keeps the list, and `log = log or []` may. `table = table.copy()` does not.
                is_kept = known and (known[0].kind == "parameter" or known == self._augmented)
                self._variables[name] = (
                    stored if stored and stored[0].kind != "constant" else known if is_kept else None
                )

    def _rebind(self, root: Step, stored: Path | None) -> None:
        self._usage.rebound.add(root)
        self._usage.writes.add(Write((), root, self._is_sum, not self._usage.loads[root,]))
        if not self._is_counting:
            self._usage.stores.add(root)
        if stored is None and self._augmented == (root,):
            self._usage.recordings[root] += 1
        self._augmented = None

    def _write(self, target: Path | None, how: Step, *, is_recording: bool = False) -> None:
        if target:
            is_method = how.kind == "method"
            is_reset = how.name == "clear" if is_method else how.name is not ANY and not self._usage.loads[*target, how]
            self._usage.writes.add(Write(target, how, self._is_sum and not is_method, is_reset))
            if how.name in _STORING if how.kind == "method" else not self._is_counting:
                self._usage.stores.add(target[0])
            self._usage.selections[target] += how.kind == "attribute"
            self._usage.recordings[target[0]] += is_recording and len(target) == 1

    def _import(self, name: str) -> None:
        members, level = self._pop(), self._pop()
        found = Import(name, (members and members[0].name) or (), level[0].name if level else 0)
        self._usage.imports[found] = None
        self._stack.append((Step("import", found),))

    def _call(self, count: int, *, has_names: bool) -> None:
        if has_names:
            self._pop()
        given = [self._pop() for _ in range(count)]
        second, first = self._pop(), self._pop()
        callee = first or second
        self._usage.arguments.update((callee, each) for each in given[::-1] if each)
        self._usage.calls.update([(callee, given[-1])] if callee and given else ())
        if not (callee and callee[-1].name in _COUNTS):
            self._usage.wholes.update(filter(None, given))
        is_lookup = callee and callee[-1] in (Step("attribute", "get"), Step("attribute", "setdefault")) and given
        if callee and is_lookup and _item(given[-1]).name is not ANY:
            self._usage.picked.add(callee[:-1])
        if callee == (Step("global", "type"),) and count == 1:
            self._push(given[0] and (*given[0], Step("attribute", "__class__")))
        else:
            self._push((*callee[:-1], _item(given[-1])) if callee and is_lookup else None)


def _is_test(load: dis.Instruction, following: dis.Instruction) -> bool:
    """Whether a load is only tested for truth. A COPY counts, as later Pythons copy the value for `a or b`."""
    return load.opname.startswith(("LOAD_", "BINARY_")) and bool(_TESTS.fullmatch(following.opname))


def _item(key: Path | None) -> Step:
    is_written_out = key and len(key) == 1 and key[0].kind == "constant" and isinstance(key[0].name, str | int)
    return Step("item", key[0].name if key and is_written_out else ANY)
