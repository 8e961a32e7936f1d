"""What PostgreSQL needs so that statements which were rolled back give the same rows when they are run again."""

from collections.abc import Mapping
from dataclasses import dataclass

from psycopg import adapt

from surefoot.store.base import Tx
from surefoot.store.postgres.tx import PostgresTx

# Only an owner may restart a sequence.
_NEXT_VALUES = """
SELECT format('%I.%I', schemaname, sequencename), COALESCE(last_value::numeric + increment_by, start_value)::text
FROM pg_sequences WHERE pg_has_role(sequenceowner, 'USAGE') AND schemaname NOT LIKE 'pg!_temp%' ESCAPE '!'
"""
# A transaction keeps its lock on each sequence that it has drawn from.
_DRAWN_FROM = """
SELECT DISTINCT format('%I.%I', nspname, relname) FROM pg_locks
JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace
WHERE pid = pg_backend_pid() AND relkind = 'S'
"""


@dataclass(frozen=True)
class Literal:
    """A parameter as the driver would write it. `cast` is its SQL type, or is empty if the server infers that."""

    text: str
    cast: str


class _LiteralDumper(adapt.Dumper):
    def dump(self, value: Literal) -> bytes:
        return value.text.encode()

    def quote(self, value: Literal) -> bytes:
        return bytes(super().quote(value)) + (f"::{value.cast}" if value.cast else "").encode()


def literal_of(tx: Tx, value: object) -> Literal:
    assert isinstance(tx, PostgresTx)
    dumper = adapt.Transformer(tx.link).get_dumper(value, adapt.PyFormat.TEXT)
    known = tx.link.adapters.types.get(dumper.oid)
    cast = "" if known is None else known.regtype + ("[]" if dumper.oid == known.array_oid else "")
    return Literal(bytes(dumper.dump(value) or b"").decode(), cast)


def next_values(tx: Tx) -> dict[str, int]:
    """Return the next value of each sequence. Use a transaction apart, since this locks them all."""
    return {name: int(value) for name, value in tx.execute_named(_NEXT_VALUES, {})}


def begin(tx: Tx, sequences: Mapping[str, int]) -> None:
    """Put sequences back to these values. Unlike `setval`, a restart is undone with the transaction."""
    assert isinstance(tx, PostgresTx)
    tx.link.adapters.register_dumper(Literal, _LiteralDumper)
    for name, value in sorted(sequences.items()):
        tx.execute_named(f"ALTER SEQUENCE {name} RESTART WITH {value:d}", {})


def end(tx: Tx) -> list[str]:
    """Check what a commit would check, and return the sequences that the transaction has drawn from."""
    tx.execute_named("SET CONSTRAINTS ALL IMMEDIATE", {})
    return [name for (name,) in tx.execute_named(_DRAWN_FROM, {})]
