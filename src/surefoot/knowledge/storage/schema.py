"""The tables.

An *edition* is one list of passages, known by its hash. Passages belong to an edition and never
change; a row of `knowledge_documents` points at one. So publishing is a one-row write, equal content
is stored once, and passages cut by two versions of this code cannot mix.
"""

import secrets

from surefoot import Database
from surefoot.knowledge.analysis.edition import POSITION_BITS, digest

_WRITE_LOCK = int.from_bytes(b"knowledg")

_TABLES = [
    # `stamp` is random and changes with `build`. It tells a database from its copy, which may reach the same build.
    "knowledge_watermark (origin TEXT NOT NULL, stamp TEXT NOT NULL, build TEXT, duration_ms TEXT)",
    # `embedded` is the last revision at which every passage had a vector of `model`.
    """knowledge_topics (
        name TEXT PRIMARY KEY, revision TEXT NOT NULL, embedded TEXT, model TEXT, dimension INTEGER, vector_index TEXT
    )""",
    "knowledge_keys (resource_key TEXT PRIMARY KEY, topic TEXT NOT NULL)",
    """knowledge_documents (
        topic TEXT NOT NULL, name TEXT NOT NULL, edition BIGINT NOT NULL, content_hash TEXT NOT NULL,
        title TEXT NOT NULL, source TEXT, day TEXT, pages INTEGER, metadata TEXT NOT NULL, profile TEXT NOT NULL,
        PRIMARY KEY (topic, name)
    )""",
    """knowledge_editions (
        id {serial}, digest TEXT NOT NULL UNIQUE, size INTEGER NOT NULL, stored INTEGER NOT NULL,
        layout {bytes} NOT NULL, sections TEXT NOT NULL
    )""",
    # Editions that no document points at any more, waiting to be deleted a batch at a time.
    "knowledge_discards (edition BIGINT PRIMARY KEY)",
    """knowledge_passages (
        id {id} PRIMARY KEY, text_hash TEXT NOT NULL, page INTEGER, section TEXT NOT NULL, heading TEXT NOT NULL,
        kind TEXT NOT NULL, terms TEXT NOT NULL, text TEXT NOT NULL
    )""",
    # Files sent over HTTP, until a worker, which may be on another machine, has read them.
    "knowledge_uploads (id TEXT PRIMARY KEY, day TEXT NOT NULL, body {bytes} NOT NULL)",
    """knowledge_vectors (
        model TEXT NOT NULL, text_hash TEXT NOT NULL, vector {bytes} NOT NULL, PRIMARY KEY (model, text_hash)
    )""",
]
_TYPES = {
    "sqlite": {"serial": "INTEGER PRIMARY KEY AUTOINCREMENT", "id": "INTEGER", "bytes": "BLOB"},
    "postgresql": {"serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "id": "BIGINT", "bytes": "BYTEA"},
}


def create_tables(db: Database) -> None:
    for table in _TABLES:
        db.execute(f"CREATE TABLE {table.format(**_TYPES[db.dialect])}")
    db.execute("CREATE INDEX knowledge_documents_by_edition ON knowledge_documents (edition)")
    db.execute("INSERT INTO knowledge_watermark VALUES (:origin, '', '0', '0')", {"origin": secrets.token_hex(8)})
    if db.dialect == "postgresql":
        db.execute("CREATE INDEX knowledge_passages_by_text ON knowledge_passages (text_hash) INCLUDE (id)")
        # A GIN index would visit the row of every passage that has a term. In this table one row covers 64 passages.
        db.execute(
            """CREATE TABLE knowledge_keywords (
                term TEXT COLLATE "C", batch BIGINT, members BIGINT NOT NULL,
                PRIMARY KEY (term, batch) INCLUDE (members)
            )"""
        )
    else:
        db.execute(
            """CREATE VIRTUAL TABLE knowledge_keywords USING fts5(
                terms, content = knowledge_passages, content_rowid = id, detail = none, columnsize = 0,
                tokenize = "ascii tokenchars '.^'"
            )"""
        )


def note_given_days(db: Database) -> None:
    # 1 if a person gave `day`, 0 if the document shows it, and null for a document from before this column.
    db.execute("ALTER TABLE knowledge_documents ADD COLUMN is_day_given INTEGER")


def tie_vectors_to_passages(db: Database) -> None:
    """Index both by their text, so that a removal looks only at its own, and delete the vectors that are left over."""
    if db.dialect == "sqlite":
        db.execute("CREATE INDEX knowledge_passages_by_text ON knowledge_passages (text_hash)")
    unused = "NOT EXISTS (SELECT 1 FROM knowledge_passages p WHERE p.text_hash = v.text_hash)"
    models = [row[0] for row in db.execute("SELECT DISTINCT model FROM knowledge_vectors")]
    for table in ("knowledge_vectors", *(pgvector_table(model) for model in models if has_pgvector_table(db, model))):
        db.execute(f"DELETE FROM {table} AS v WHERE {unused}")
    db.execute("CREATE INDEX knowledge_vectors_by_text ON knowledge_vectors (text_hash)")
    # The topic whose sync may still need the edition's vectors, or null if the edition may be deleted.
    db.execute("ALTER TABLE knowledge_discards ADD COLUMN held_for TEXT")
    db.execute("CREATE INDEX knowledge_discards_by_holder ON knowledge_discards (held_for)")
    # An interrupted sync may have left part of an edition, whose passages would keep their vectors for ever.
    db.execute(
        """INSERT INTO knowledge_discards (edition) SELECT id FROM knowledge_editions e
           WHERE NOT EXISTS (SELECT 1 FROM knowledge_documents WHERE edition = e.id) ON CONFLICT DO NOTHING"""
    )


def note_readings(db: Database) -> None:
    # `READING_VERSION` when the document was stored, and null for a document from before this column.
    db.execute("ALTER TABLE knowledge_documents ADD COLUMN reading_version INTEGER")
    # 1 if pages were left unread because OCR was not installed.
    db.execute("ALTER TABLE knowledge_documents ADD COLUMN needs_ocr INTEGER NOT NULL DEFAULT 0")


def keep_recognised_pages(db: Database) -> None:
    db.execute("ALTER TABLE knowledge_passages ADD COLUMN is_recognised INTEGER NOT NULL DEFAULT 0")
    # `pending_since` is the day on which the page was recognised, until its file is a document.
    db.execute(
        """CREATE TABLE knowledge_recognised (
            content_hash TEXT NOT NULL, page INTEGER NOT NULL, version INTEGER NOT NULL, pending_since TEXT,
            layout TEXT NOT NULL, PRIMARY KEY (content_hash, page)
        )"""
    )
    db.execute("CREATE INDEX knowledge_recognised_by_day ON knowledge_recognised (pending_since)")
    db.execute("CREATE INDEX knowledge_documents_by_content ON knowledge_documents (content_hash)")


MIGRATIONS = [create_tables, note_given_days, tie_vectors_to_passages, note_readings, keep_recognised_pages]


def pgvector_table(model: str) -> str:
    return f"knowledge_nearest_{digest(model)[:16]}"


def has_pgvector_table(db: Database, model: str) -> bool:
    sql = "SELECT 1 WHERE to_regclass(:name) IS NOT NULL"
    return db.dialect == "postgresql" and db.execute(sql, {"name": pgvector_table(model)}).fetchone() is not None


def lock(db: Database) -> None:
    # One writer at a time, as on SQLite: otherwise a sweep could delete passages that a
    # concurrent transaction has just counted and is about to publish.
    if db.dialect == "postgresql":
        db.execute("SELECT pg_advisory_xact_lock(:key)", {"key": _WRITE_LOCK})


def among(db: Database, name: str, kind: str = "BIGINT") -> str:
    """The test that a value is in the parameter `name`, a JSON array."""
    if db.dialect == "postgresql":
        return f"= ANY(ARRAY(SELECT json_array_elements_text(CAST(:{name} AS JSON))::{kind}))"
    return f"IN (SELECT value FROM json_each(:{name}))"


def with_passages(db: Database, edition: str) -> str:
    """Joins, as `p`, the passages of the edition whose id is in this column."""
    span = f"p.id >= {edition} * {1 << POSITION_BITS} AND p.id < ({edition} + 1) * {1 << POSITION_BITS}"
    # Left to itself, PostgreSQL tests every passage against every edition. OFFSET keeps it to one range for each.
    if db.dialect == "postgresql":
        return f"CROSS JOIN LATERAL (SELECT * FROM knowledge_passages p WHERE {span} OFFSET 0) p"
    return f"CROSS JOIN knowledge_passages p ON {span}"
