"""The `script` step kind: Python in Monty, a sandbox in a process of its own."""

import ast
import keyword
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from surefoot import Context, PermanentError, SurefootError
from surefoot.extras import require_part
from surefoot.steps.secrecy import excerpt

if TYPE_CHECKING:
    from pydantic_monty import MontyRuntimeError, MontySyntaxError, ResourceLimits

require_part("script")

MAX_CODE_CHARS = 100_000
# Each printed line is a row in the audit trail.
MAX_PRINTED_LINES = 100
MAX_PRINTED_CHARS = 20_000
# The sandbox is killed if it has not stopped itself this long after its limit.
_KILL_LAG_SECONDS = 2

_TEMPLATE = re.compile(r"\{\{-?\s*(?:(?:input|steps|vars|secrets)[.\[]|item\b)")
_LINE_BREAK = re.compile(r"\r\n?")

# Monty returns a value that it cannot convert, such as d.keys(), as its repr. So this code converts the output to JSON
# inside the sandbox.
_PRELUDE = """
def _surefoot_output(value):
    import dataclasses, datetime, decimal, json

    def plain(item):
        if isinstance(item, (datetime.date, datetime.time)):
            return item.isoformat()
        if isinstance(item, decimal.Decimal):
            return str(item)
        if isinstance(item, (set, frozenset)):
            return sorted(item, key=lambda each: (type(each).__name__, each))
        if dataclasses.is_dataclass(item):
            return {name: getattr(item, name) for name in item.__dataclass_fields__}
        if not isinstance(item, bytes):
            try:
                items = iter(item)
            except TypeError:
                pass
            else:
                return list(items)
        raise TypeError(f"it holds a {type(item).__name__}")

    try:
        return json.loads(json.dumps(value, default=plain, allow_nan=False, ensure_ascii=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"the output is not JSON: {error}")
"""


class ScriptStopped(SurefootError):
    """The sandbox ran out of time or died, which a busy machine can cause."""

    code = "script_stopped"


async def script(
    ctx: Context,
    code: str,
    inputs: dict[str, Any] | None = None,
    timeout: Annotated[float, Field(gt=0, le=3_600)] = 10,
    memory_mb: Annotated[int, Field(gt=0, le=4_096)] = 256,
) -> Any:
    """Run `code` with `inputs` as its variables. The output is the value of its last line.

    The code is a subset of Python, with no files or network. It may take `timeout` seconds and `memory_mb` megabytes.
    """
    printed = _Printed()
    try:
        output = await _run(code, inputs or {}, timeout, memory_mb, printed)
    except SurefootError:
        printed.note(ctx)
        raise
    printed.note(ctx)
    return output


async def _run(code: str, inputs: dict[str, Any], timeout: float, memory_mb: int, printed: "_Printed") -> Any:
    from pydantic_monty import AsyncMonty, MontyCrashedError, MontyRuntimeError, MontySyntaxError

    if fault := _too_long(code) or next(_name_faults(inputs), None):
        raise PermanentError(fault)
    code = _normalized(code)
    limits: ResourceLimits = {"max_feed_duration_secs": timeout, "max_memory": memory_mb * 2**20}
    too_slow = ScriptStopped(f"The script took more than {timeout:g} s. If it needs longer, raise `with.timeout`.")
    try:
        async with (
            AsyncMonty(min_processes=0, max_processes=1, request_timeout=timeout + _KILL_LAG_SECONDS) as pool,
            pool.checkout(script_name="script", limits=limits | {"max_total_sleep_secs": timeout}) as session,
        ):
            await session.feed_run(_PRELUDE)
            return await session.feed_run(_with_json_output(code), inputs=inputs, print_callback=printed.add)
    except MontyCrashedError as error:
        raise (too_slow if error.timed_out else ScriptStopped(f"The script's sandbox died: {error}")) from None
    except (MontyRuntimeError, MontySyntaxError) as error:
        if isinstance(error.exception(), TimeoutError) and "limit exceeded" in str(error):
            raise too_slow from None
        if isinstance(error.exception(), MemoryError):
            raise PermanentError(
                f"The script needs more than {memory_mb} MB. Use less, or raise `memory_mb`."
            ) from None
        raise PermanentError(_describe(error, code)) from None


class _Printed:
    def __init__(self) -> None:
        self._text = ""

    def add(self, _stream: str, text: str) -> None:
        self._text += text[: MAX_PRINTED_CHARS + 1 - len(self._text)]

    def note(self, ctx: Context) -> None:
        is_cut = len(self._text) > MAX_PRINTED_CHARS
        lines = excerpt(self._text, MAX_PRINTED_CHARS).splitlines()
        for line in filter(str.strip, lines[:MAX_PRINTED_LINES]):
            ctx.note(line)
        if is_cut or len(lines) > MAX_PRINTED_LINES:
            ctx.note("The script printed more, which is left out.")


def _normalized(code: str) -> str:
    return _LINE_BREAK.sub("\n", code.removeprefix("\ufeff"))


def _statements(code: str) -> list[ast.stmt]:
    """Parse the code. Return nothing if this Python cannot, since Monty accepts the syntax of a later version."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _returned(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.Return) and node.value:
        yield node.value
    elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _returned(child)


def _with_json_output(code: str) -> str:
    """Wrap each expression that may be the output in a conversion to JSON, without changing any line number."""
    statements = _statements(code)
    outputs = [value for statement in statements for value in _returned(statement)]
    outputs += [last.value for last in statements[-1:] if isinstance(last, ast.Expr)]
    lines = [bytearray(line.encode(errors="replace")) for line in code.split("\n")]
    for value in reversed(outputs):
        lines[(value.end_lineno or 0) - 1][value.end_col_offset : value.end_col_offset] = b")))"
        lines[value.lineno - 1][value.col_offset : value.col_offset] = b"(_surefoot_output(("
    return b"\n".join(lines).decode()


def _describe(error: "MontyRuntimeError | MontySyntaxError", code: str, lines_before: int = 0) -> str:
    lines = code.split("\n")
    frames = [frame for frame in error.traceback() if frame.function_name != "_surefoot_output"]
    if not frames:
        return f"The script failed: {error.display('type-msg')}"
    number = min(frames[-1].line - lines_before, len(lines))
    return f"Line {number} of the script: {error.display('type-msg')}\n    {lines[number - 1].strip()[:200]}".rstrip()


def _too_long(code: str) -> str | None:
    too_long = len(code) > MAX_CODE_CHARS
    return f"`code` is over {MAX_CODE_CHARS:,} characters. Pass data in `inputs`." if too_long else None


def _name_faults(inputs: Mapping[Any, Any]) -> Iterator[str]:
    for name in map(str, inputs):
        if not name.isidentifier() or keyword.iskeyword(name):
            yield f'"{name}" cannot be the name of a Python variable. Rename it in `inputs`.'


def _syntax_fault(code: str) -> str | None:
    from pydantic_monty import Monty, MontyRuntimeError, MontySyntaxError

    # Monty parses a whole script before it runs any of it, so raising on the first line checks only the syntax.
    unreached = "raise StopIteration\n" + code.replace("from __future__ import", "from typing import")
    try:
        with Monty(min_processes=0, max_processes=1) as pool, pool.checkout() as session:
            session.feed_run(unreached)
    except (MontySyntaxError, MontyRuntimeError) as error:
        if not isinstance(error.exception(), StopIteration):
            return _describe(error, code, lines_before=1)
    return None


def _code_fault(code: str) -> str | None:
    if _TEMPLATE.search(code):
        return '`code` is never a template. Give the value a name in `inputs`, as in {name: "{{ input.name }}"}.'
    if fault := _too_long(code) or _syntax_fault(code):
        return fault
    if any(isinstance(last, ast.Assign | ast.AnnAssign | ast.AugAssign) for last in _statements(code)[-1:]):
        return "The script ends with an assignment, so it has no output. End it with the value, or with `None`."
    return None


def _check(args: Mapping[str, Any]) -> list[tuple[str, str]]:
    code, inputs = args.get("code"), args.get("inputs")
    faults = [("inputs", fault) for fault in _name_faults(inputs if isinstance(inputs, Mapping) else {})]
    if isinstance(code, str) and (fault := _code_fault(_normalized(code))):
        faults.append(("code", fault))
    return faults


script.verbatim = ("code",)  # type: ignore[attr-defined]
script.check = _check  # type: ignore[attr-defined]
