"""The `search` step kind, which a Python step calls as `knowledge.retrieve`."""

from datetime import date
from typing import Any

from surefoot import Context, PermanentError, SurefootError
from surefoot.knowledge import retrieval
from surefoot.knowledge.syncing.flow import SCHEMA

_USERS_FAULTS = ("invalid", "not_found", "damaged_watermark")


def search(
    ctx: Context,
    topic: str,
    query: str,
    document: str | list[str] | None = None,
    section: str | None = None,
    since: date | None = None,
    until: date | None = None,
    metadata: dict[str, Any] | None = None,
    limit: int = 5,
    rerank: bool = True,
) -> list[dict[str, Any]]:
    """Find the passages of a topic that best answer a query, as `kb search --json` prints them.

    The arguments are those of `surefoot.knowledge.search`. The result is recorded, so a retry gets the same passages.
    """
    options: dict[str, Any] = {"document": document, "section": section, "since": since, "until": until}
    options |= {"metadata": metadata, "limit": limit, "rerank": rerank}

    def find(_: object) -> list[dict[str, Any]]:
        try:
            results = ctx.read(lambda db: retrieval.search(db, topic, query, settings=ctx.settings, **options))
        except SurefootError as error:
            if error.code in _USERS_FAULTS:
                raise PermanentError(error.in_words or str(error)) from error
            raise
        if results.notice:
            ctx.note(results.notice)
        return results.as_json()

    # Recorded, so that a test case needs neither the topic nor its model, and a retry builds the same prompts.
    request = {"topic": topic, "query": query} | {name: value for name, value in options.items() if value is not None}
    return list(ctx.block_on(ctx.acall("search", request, find)))


search.schemas = (SCHEMA,)  # type: ignore[attr-defined]
