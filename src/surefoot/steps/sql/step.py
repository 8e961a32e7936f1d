"""The `sql` step kind: statements on a user's database, in one recorded transaction."""

import asyncio
import contextlib
import importlib
import itertools
import re
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from surefoot import Context, PermanentError
from surefoot.model.sql_tokens import DIALECTS
from surefoot.steps.secrecy import without_login
from surefoot.steps.sql.address import FORMS, Address, dialect_of
from surefoot.steps.sql.commits import Commit, RecordLate, Reply, reply_of
from surefoot.steps.sql.text import Statement, has_template, split

MAX_STATEMENTS = 20

_TEMPLATE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
# Templates are replaced by NUL before this is tried.
_LITERAL_PASSWORD = re.compile(r"://[^:/]*:(?!\d+/)[^@\0]+@|[?&]\w*passw(or)?d=[^&\0]+(&|$)", re.IGNORECASE)


async def sql(
    ctx: Context,
    url: str,
    sql: str | list[str],
    params: dict[str, Any] | None = None,
    read_only: bool = False,
    max_rows: Annotated[int, Field(gt=0)] | None = None,
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 30,
) -> Any:
    """Run statements. The output is the last one's `sql`, `columns`, `rows`, `truncated` and `changed`.

    They run in one transaction on the SQLite, PostgreSQL or MySQL database at `url`, with `params` for each `:name`.
    `read_only` allows only queries. `max_rows` truncates each result; without it, over 5,000 rows is a failure.
    `timeout` is in seconds, for each statement.
    """

    given = {"url": without_login(url), "sql": sql, "params": params, "maxRows": max_rows}
    request = {name: value for name, value in given.items() if value}
    commit = Commit(ctx, request)

    async def call(_bill: object) -> Reply:
        # Importing SQLAlchemy on the event loop would hold up the other async steps.
        await asyncio.to_thread(importlib.import_module, "surefoot.steps.sql.session")
        from surefoot.steps.sql.session import MAX_ROWS, CommitRefused, Cut, Session, WriteRefused, in_transaction

        address = Address.parse(url)
        statements = _statements(sql, address.dialect)
        writes = not all(statement.only_looks for statement in statements)
        is_engines = _is_engines_file(address, ctx.settings.db)
        if is_engines and writes:
            raise PermanentError("This file is Surefoot's own database. Write to another file, or use ctx.transact.")

        def read(session: Session) -> list[Reply]:
            return [session.run(statement, params) for statement in statements]

        def try_reading(session: Session) -> list[Reply]:
            session.ask("START TRANSACTION READ ONLY")
            return read(session)

        def write(session: Session) -> list[Reply]:
            return commit.run(session, statements, partial(session.run, params=params))

        transact = partial(
            in_transaction,
            address,
            timeout=timeout,
            max_rows=max_rows or MAX_ROWS,
            allowed_cuts=Cut.ROWS if max_rows else Cut.NONE,
            writes=writes,
            create=any(statement.verb == "create" for statement in statements),
        )
        if read_only or is_engines:
            return reply_of(await transact(read, read_only=True))
        if earlier := await commit.earlier_reply(address, timeout):
            return earlier
        if address.dialect == "mysql" and all(each.only_looks or each.only_sets for each in statements):
            # A query may still write, through a function. In a read-only transaction MySQL refuses before it does,
            # whereas checking afterwards would be too late for a table without transactions.
            with contextlib.suppress(WriteRefused):
                return reply_of(await transact(try_reading))
        while True:
            try:
                return reply_of(await transact(write))
            except RecordLate:
                await commit.forget()
            except CommitRefused:
                await commit.forget()
                raise

    reply = await ctx.acall("sql", request, call)
    await commit.forget()
    return reply


def _is_engines_file(address: Address, engine_url: str) -> bool:
    """Whether this is the engine's own SQLite file, where a write without the engine's lock could lose commits."""
    return (
        address.file is not None
        and dialect_of(engine_url) == "sqlite"
        and address.file == Address.parse(engine_url).file
    )


def _statements(sql: str | list[str], dialect: str) -> list[Statement]:
    texts = [sql] if isinstance(sql, str) else sql
    if any(has_template(text, dialect) for text in texts):
        raise PermanentError(
            "`sql` is never a template, so that no value can change a statement. "
            'Write :name in it, without quotes, and give the value in `params`: {name: "{{ input.name }}"}.'
        )
    found = itertools.chain.from_iterable(split(text, dialect) for text in texts)
    statements = list(itertools.islice(found, MAX_STATEMENTS + 1))
    if not statements:
        raise PermanentError("`sql` holds no statement.")
    if len(statements) > MAX_STATEMENTS:
        raise PermanentError(f"`sql` holds more than {MAX_STATEMENTS} statements. Divide them among several steps.")
    for statement in statements:
        if statement.controls_transaction:
            raise PermanentError(f"Leave out {statement.verb.upper()}: the statements already run in one transaction.")
    return statements


def _sql_fault(sql: str | list[str], params: object, dialect: str) -> str | None:
    try:
        statements = _statements(sql, dialect)
        if isinstance(params, Mapping):
            for statement in statements:
                statement.bind(dict.fromkeys(params))
    except PermanentError as error:
        return str(error)
    return None


def _check(args: Mapping[str, Any]) -> list[tuple[str, str]]:
    faults, dialect = [], None
    if isinstance(url := args.get("url"), str):
        dialect, literal = dialect_of(url), _TEMPLATE.sub("\0", url)
        if _LITERAL_PASSWORD.search(literal):
            remedy = "Write {{ secrets.NAME }} in its place, and set SUREFOOT_SECRET_NAME."
            faults.append(("url", f"The URL holds a password, and flows are stored. {remedy}"))
        elif dialect is None and literal == url:
            faults.append(("url", f"A database's URL must look like {FORMS}."))
    text = args.get("sql")
    if isinstance(text, str) or (isinstance(text, list) and all(isinstance(item, str) for item in text)):
        # If the URL is a secret its dialect is unknown, so a fault is reported only if every dialect has one.
        found = [_sql_fault(text, args.get("params") or {}, each) for each in ([dialect] if dialect else DIALECTS)]
        if all(found):
            faults.append(("sql", str(found[0])))
    return faults


def _opened_files(args: Mapping[str, Any]) -> str | None:
    written = args.get("sql")
    texts = [text for text in (written if isinstance(written, list) else [written]) if isinstance(text, str)]
    verbs = {statement.verb for text in texts for statement in split(text, "sqlite")}
    return next((verb.upper() for verb in ("attach", "vacuum") if verb in verbs), None)


sql.verbatim = ("sql",)  # type: ignore[attr-defined]
sql.names_files = ("url",)  # type: ignore[attr-defined]
sql.opens_files = _opened_files  # type: ignore[attr-defined]
sql.check = _check  # type: ignore[attr-defined]
