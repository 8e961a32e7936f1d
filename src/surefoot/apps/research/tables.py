"""The application's tables: products, and the versions of each company's report.

A product is stored once, under the hash of its content, and is kept for as long as a link points at it. A link's owner
is a run, a version, a company, a company's downloads, or the memo of work already done.
"""

import base64
import hashlib
import json
import time
import zlib
from collections.abc import Mapping
from datetime import UTC, date, datetime
from functools import cache, partial
from typing import Any, TypeVar

from pydantic import TypeAdapter

from surefoot import Context, Database, NotFound, Schema, history

# Written per transaction. On SQLite every other writer waits for it.
PART_CHARS = 512 * 1024
# A run can be retried, and a memo saves work, for so long after it was last written or used.
KEPT_DAYS = 30
# Deleted at the end of one run, which is more than a run adds.
PRUNED_PRODUCTS = 200

MEMO = "memo"

_T = TypeVar("_T")


def _create_tables(db: Database) -> None:
    for statement in (
        """CREATE TABLE research_products (
               hash TEXT NOT NULL, part INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (hash, part))""",
        """CREATE TABLE research_links (
               owner TEXT NOT NULL, name TEXT NOT NULL, hash TEXT NOT NULL, expires BIGINT,
               PRIMARY KEY (owner, name))""",
        "CREATE INDEX research_links_hash ON research_links (hash)",
        "CREATE INDEX research_links_expires ON research_links (expires)",
        """CREATE TABLE research_reports (
               symbol TEXT NOT NULL, version INTEGER NOT NULL, snapshot_hash TEXT NOT NULL, run_id TEXT NOT NULL,
               created_at TEXT NOT NULL, summary TEXT NOT NULL,
               PRIMARY KEY (symbol, version), UNIQUE (symbol, snapshot_hash))""",
        """CREATE TABLE research_companies (
               symbol TEXT PRIMARY KEY, version INTEGER NOT NULL, run_id TEXT NOT NULL, updated_at TEXT NOT NULL,
               subject TEXT NOT NULL)""",
        "CREATE TABLE research_watchlist (subject TEXT PRIMARY KEY, symbol TEXT, added_at TEXT NOT NULL)",
    ):
        db.execute(statement)


def _keep_options(db: Database) -> None:
    """Gives each company the day of its latest run, and the options of its latest report that has no such day."""
    db.execute("ALTER TABLE research_companies ADD COLUMN as_of TEXT")
    db.execute("ALTER TABLE research_companies ADD COLUMN options TEXT NOT NULL DEFAULT '{}'")
    companies = db.execute("SELECT symbol, version, run_id, subject FROM research_companies").fetchall()
    subjects = {symbol: subject for symbol, _, _, subject in companies}
    outputs = history.outputs_of(db, "research", "STOCK_AI_ANALYSIS")
    issued = [each for each in outputs if isinstance(each, dict) and "snapshotHash" in each]
    for symbol, version, run_id, _ in companies:
        row = {"symbol": symbol, "as_of": load(db, of_company(symbol), "setting", dict)["intake"]["as_of"]}
        if row["as_of"]:
            sql = "SELECT version, run_id, summary FROM research_reports WHERE symbol = :symbol ORDER BY version DESC"
            undated = {each[0]: each[1] for each in db.execute(sql, row) if not json.loads(each[2])["asOf"]}
            # A run may have given an earlier version again, which only the run itself shows.
            given = [(each["version"], each["runId"]) for each in issued if each["symbol"] == symbol]
            candidates = [each for each in given if each[0] in undated] + list(undated.items())
            version, run_id = next(iter(candidates), (version, run_id))
        findings = load(db, of_version(symbol, version), "findings", dict)
        # Only the run knows a peer's folder. Once the run is deleted, the report still has the peer's symbol.
        peers = (history.input_of(db, run_id) or {}).get("peers")
        peers = peers or [subjects.get(peer["symbol"], peer["symbol"]) for peer in findings["peers"]]
        row["options"] = json.dumps({"language": findings["language"], "peers": peers})
        db.execute("UPDATE research_companies SET as_of = :as_of, options = :options WHERE symbol = :symbol", row)


SCHEMA = Schema("research", [_create_tables, _keep_options])


def of_run(run_id: str) -> str:
    return f"run:{run_id}"


def of_version(symbol: str, version: int) -> str:
    return f"version:{symbol}:{version}"


def of_company(symbol: str) -> str:
    return f"company:{symbol}"


def of_downloads(symbol: str, as_of: date | None = None) -> str:
    """With `as_of`, of the files that are right for that day alone."""
    return f"downloads:{symbol}:{as_of}" if as_of else f"downloads:{symbol}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _encoded(product: object) -> bytes:
    if isinstance(product, bytes):
        return product
    kind: type = type(product)
    return json.dumps(_adapter(kind).dump_python(product, mode="json"), separators=(",", ":")).encode()


def hash_of(product: object) -> str:
    return hashlib.sha256(_encoded(product)).hexdigest()


def store(ctx: Context, products: Mapping[str, object], owner: str | None = None) -> dict[str, str]:
    """Stores products under their names, by default as the run's. They appear together, once all are whole."""
    hashes = {}
    for name, product in products.items():
        data = _encoded(product)
        hashes[name] = key = hashlib.sha256(data).hexdigest()
        text = base64.b64encode(zlib.compress(data, 1)).decode()
        for part, start in enumerate(range(0, len(text), PART_CHARS)):
            row = {"hash": key, "part": part, "body": text[start : start + PART_CHARS]}
            ctx.transact(f"store/{key[:16]}/{part}", partial(_insert_part, row=row, run_id=ctx.run_id))
    owner = owner or of_run(ctx.run_id)
    record = f"link/{ctx.attempt}/{digest(owner + json.dumps(hashes))[:16]}"
    ctx.transact(record, partial(link, owner=owner, hashes=hashes))
    return hashes


def _insert_part(db: Database, row: dict[str, Any], run_id: str) -> None:
    # Held by the run from its first part on, so that no other run prunes it half-written.
    link(db, of_run(run_id), {f"~{row['hash']}": row["hash"]})
    db.execute("INSERT INTO research_products VALUES (:hash, :part, :body) ON CONFLICT DO NOTHING", row)


def link(db: Database, owner: str, hashes: Mapping[str, str]) -> None:
    expires = int(time.time()) + KEPT_DAYS * 86_400 if owner == MEMO or owner.startswith("run:") else None
    db.executemany(
        """INSERT INTO research_links VALUES (:owner, :name, :hash, :expires)
           ON CONFLICT (owner, name) DO UPDATE SET hash = excluded.hash, expires = excluded.expires""",
        [{"owner": owner, "name": name, "hash": key, "expires": expires} for name, key in sorted(hashes.items())],
    )


def links(db: Database, owner: str) -> dict[str, str]:
    rows = db.execute("SELECT name, hash FROM research_links WHERE owner = :owner", {"owner": owner})
    return dict(sorted((name, key) for name, key in rows if not name.startswith("~")))


def unlink(db: Database, owner: str, names: list[str]) -> None:
    rows = [{"owner": owner, "name": name} for name in names]
    db.executemany("DELETE FROM research_links WHERE owner = :owner AND name = :name", rows)


def find(db: Database, owner: str, name: str, kind: type[_T]) -> _T | None:
    parts = db.execute(
        """SELECT p.body FROM research_links l JOIN research_products p ON p.hash = l.hash
           WHERE l.owner = :owner AND l.name = :name ORDER BY p.part""",
        {"owner": owner, "name": name},
    ).fetchall()
    if not parts:
        return None
    data = zlib.decompress(base64.b64decode("".join(part[0] for part in parts)))
    shape: type = kind
    product: _T = _adapter(shape).validate_python(data if kind is bytes else json.loads(data))
    return product


def load(db: Database, owner: str, name: str, kind: type[_T]) -> _T:
    if (product := find(db, owner, name, kind)) is None:
        raise NotFound(f'There is no stored "{name}" for {owner}. A run\'s are kept {KEPT_DAYS} days: start a new one.')
    return product


def recall(ctx: Context, name: str, kind: type[_T]) -> _T | None:
    """What an earlier run worked out. Using it keeps it."""
    product = ctx.read(lambda db: find(db, MEMO, name, kind))
    if product is not None:
        ctx.transact(f"renew/{name}", partial(_renew, name=name))
    return product


def _renew(db: Database, name: str) -> None:
    # The clock is read here, since a company and its peer may share a file, and a repeated record must be the same.
    kept = {"owner": MEMO, "name": name, "expires": int(time.time()) + KEPT_DAYS * 86_400}
    db.execute("UPDATE research_links SET expires = :expires WHERE owner = :owner AND name = :name", kept)


def prune(db: Database) -> int:
    db.execute("DELETE FROM research_links WHERE expires < :now", {"now": int(time.time())})
    return db.execute(
        f"""DELETE FROM research_products WHERE hash IN (
                SELECT hash FROM research_products p
                WHERE part = 0 AND NOT EXISTS (SELECT 1 FROM research_links l WHERE l.hash = p.hash)
                LIMIT {PRUNED_PRODUCTS})"""
    ).rowcount
