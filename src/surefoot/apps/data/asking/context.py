"""The steps that read the catalogue. Each reading is recorded, so that a test case replays without the source."""

import asyncio
import datetime
import json
from collections.abc import Callable
from typing import Annotated, Any

import pydantic

from surefoot import Context, PermanentError
from surefoot.apps.data.catalogue import readings, storage, upgrading
from surefoot.apps.data.catalogue.steps import read, uses_catalogue
from surefoot.apps.data.selection.fields import describe_fields, fit
from surefoot.apps.data.selection.ranking import index_of
from surefoot.apps.data.shape import Catalogue, Json

_TABLES_IN_OVERVIEW = 20
_DIALECTS = {"sqlite": "SQLite", "postgresql": "PostgreSQL", "mysql": "MySQL"}

Count = Annotated[int, pydantic.Field(gt=0)]


async def catalogue_of(ctx: Context, source: str) -> Catalogue:
    found = await read(ctx, lambda db: storage.catalogue(db, source))
    if found.awaits_tracing and (write := await upgrading.tracing(found.source)):
        await ctx.atransact(f"trace {found.source.revision}", write)
        return await read(ctx, lambda db: storage.catalogue(db, source))
    return found


async def consult(ctx: Context, source: str, request: Json, look: Callable[[Catalogue], Any]) -> Any:
    async def call(_bill: object) -> Any:
        return await asyncio.to_thread(look, await catalogue_of(ctx, source))

    return await ctx.acall("catalogue", {"source": source, **request}, call)


@uses_catalogue
async def overview(ctx: Context, source: str, question: str) -> Any:
    def look(catalogue: Catalogue) -> Json:
        likely = [catalogue.tables[name] for name, _ in index_of(catalogue).rank(question)[:_TABLES_IN_OVERVIEW]]
        return {
            "today": f"{datetime.date.today():%Y-%m-%d (%A)}",
            "dialect": _DIALECTS[catalogue.source.dialect],
            "tables": [f"{table.name} {table.comment:.60}".strip() for table in likely],
        }

    return await consult(ctx, source, {"question": question}, look)


def command(question: str, first: Json, answer: Any, second: Json | None) -> Json:
    """`text` is what the model is asked, and `search` what the catalogue is."""
    understood, text, search = second or first, question, question
    if understood["kind"] == "unclear":
        raise PermanentError(
            f"The request is still unclear. Ask again, in more detail. {understood['question']}".strip()
        )
    if second:
        said = answer.get("text", answer) if isinstance(answer, dict) else answer
        said = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
        text, search = f"{question}\nAsked: {first['question']}\nAnswered: {said:.4000}", f"{question} {said:.4000}"
    keywords = ", ".join(word[:100] for word in understood["keywords"])
    return {"kind": understood["kind"], "text": text, "search": f"{search} {keywords}".strip()}


@uses_catalogue
async def tables(ctx: Context, source: str, text: str, limit: Count) -> Any:
    def look(catalogue: Catalogue) -> list[Json]:
        if not catalogue.tables:
            raise PermanentError(f'Source "{source}" has no visible tables. An admin can unhide some.')
        return [{"table": name, "score": score} for name, score in index_of(catalogue).rank(text)[:limit]]

    return await consult(ctx, source, {"text": text, "limit": limit}, look)


@uses_catalogue
async def fields(ctx: Context, source: str, tables: list[Json], text: str, columns_per_table: Count) -> Any:
    names = [each["table"] for each in tables]

    async def call(_bill: object) -> Json:
        catalogue = await catalogue_of(ctx, source)
        found = await asyncio.to_thread(describe_fields, catalogue, names, text, columns_per_table)
        await readings.note_samples(ctx, catalogue, found["columns"])
        return found

    request = {"source": source, "tables": names, "text": text, "columnsPerTable": columns_per_table}
    return await ctx.acall("catalogue", request, call)


@uses_catalogue
async def operations(ctx: Context, source: str, tables: list[Json], text: str, limit: Count) -> Any:
    """Those that change these tables, the likeliest first."""
    scores = {each["table"]: each["score"] for each in tables}

    def likelihood(operation: Json) -> float:
        said = f"{operation['id']} {operation['path']} {operation['summary']}"
        return float(fit(text, said) + 2 * max(scores.get(table, 0) for table in operation["tables"]))

    def look(catalogue: Catalogue) -> list[Json]:
        found = [each for each in catalogue.operations if each["method"] != "GET" and scores.keys() & each["tables"]]
        return sorted(found, key=likelihood, reverse=True)[:limit]

    return await consult(ctx, source, {"tables": list(scores), "text": text, "limit": limit}, look)
