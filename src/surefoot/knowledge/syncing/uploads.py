"""The sync flow, for one file that was sent and is not on the workers' disks."""

import datetime
import hashlib
import secrets
from collections.abc import Mapping
from functools import partial
from typing import Any

from surefoot import Context, Database, Flow, PermanentError
from surefoot.knowledge.characters import storable
from surefoot.knowledge.document import UnreadableDocument
from surefoot.knowledge.readers.reading import recognise_page
from surefoot.knowledge.storage import indexing
from surefoot.knowledge.syncing.flow import EMBEDDING, READING, SCHEMA, embed, refresh, stored_documents, why_skipped
from surefoot.knowledge.syncing.recognition import Unrecognised, read_known, recognise_all

# An upload is deleted after this long, since one whose run was terminated or deleted is never read.
_KEPT = datetime.timedelta(days=30)

upload = Flow("knowledge-upload", schemas=[SCHEMA])


def id_for(request: Mapping[str, Any], body: bytes, key: str | None) -> str:
    """A request that is repeated under its key must give its run the same input, so it gets the same id."""
    return hashlib.sha256(repr((key or secrets.token_hex(16), request)).encode() + body).hexdigest()[:32]


def keep(db: Database, id: str, body: bytes) -> None:
    today = datetime.date.today()
    db.execute("DELETE FROM knowledge_uploads WHERE day < :old", {"old": str(today - _KEPT)})
    row = {"id": id, "day": str(today), "body": body}
    db.execute("INSERT INTO knowledge_uploads VALUES (:id, :day, :body) ON CONFLICT DO NOTHING", row)


def drop(db: Database, id: str) -> None:
    db.execute("DELETE FROM knowledge_uploads WHERE id = :id", {"id": id})


@upload.step(**READING)
def read(ctx: Context, topic: str, name: str, file: str, date: datetime.date | None = None) -> dict[str, Any]:
    def stored() -> dict[str, Any] | None:
        found = ctx.read(lambda db: stored_documents(db, topic))
        return next((each.as_json() for each in found if each.name == storable(name)), None)

    def index() -> dict[str, list[int]]:
        sql = "SELECT body FROM knowledge_uploads WHERE id = :id"
        if (row := ctx.read(lambda db: db.execute(sql, {"id": file}).fetchone())) is None:
            raise PermanentError(f"{name} is no longer kept. Send it again.")
        body = bytes(row[0])
        document = read_known(name, body, {})
        while isinstance(document, Unrecognised):
            document = read_known(name, body, recognise_all(ctx, name, document, partial(recognise_page, name, body)))
        indexing.index_document(ctx, topic, document, date=date)
        return {"scannedPages": list(document.scanned_pages), "recognisedPages": list(document.recognised_pages)}

    # Recorded, or an attempt that follows a crash would find its own work and call the document unchanged.
    before = ctx.once("before", stored)
    try:
        pages = ctx.once("store", index)
    except UnreadableDocument as error:
        ctx.transact("drop", partial(drop, id=file))
        raise PermanentError(why_skipped(error, is_known=before is not None)) from None
    now = ctx.once("after", stored)
    ctx.transact("drop", partial(drop, id=file))
    outcome = "added" if before is None else "unchanged" if before == now else "replaced"
    if before and now and before.get("outdated") and before["contentHash"] == now["contentHash"]:
        outcome = "reread"
    return {
        "document": name,
        **{each: [name] if each == outcome else [] for each in ("added", "replaced", "reread", "unchanged")},
        **{key: now and now[key] for key in ("date", "metadata", "pages")},
        **{key: [{"document": name, "pages": numbers}] if numbers else [] for key, numbers in pages.items()},
    }


upload.add("embed", embed, **EMBEDDING)
upload.add("refresh", refresh, stage="REFRESHING")
