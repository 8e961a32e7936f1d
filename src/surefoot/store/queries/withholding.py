"""What each top-level run has read, and which of those things may no longer be shown."""

from collections.abc import Mapping

from surefoot.model import values
from surefoot.store.base import Tx


def steps_still_shown(tx: Tx, root_id: str) -> frozenset[str] | None:
    """Return the steps whose outputs may still be shown, or None if the run has read nothing that is withheld."""
    spared = [
        frozenset(values.decode(steps))
        for subjects, steps in tx.often("SELECT subjects, spares FROM sf_readings WHERE root_id = ?", root_id)
        if tx.all("SELECT 1 FROM sf_withheld WHERE subject {among} LIMIT 1", values.decode(subjects))
    ]
    return frozenset.intersection(*spared) if spared else None


def withheld_among(tx: Tx, root_ids: list[str]) -> set[str]:
    readers = tx.often("SELECT DISTINCT root_id FROM sf_readings WHERE root_id {among}", root_ids)
    return {id for (id,) in readers if steps_still_shown(tx, id) is not None}


def holder_of_case(case: Mapping[str, object]) -> str:
    """Return the id that stands for a test case here. It depends on the recordings, and not on the name."""
    return f"case {values.fingerprint(case['recordings'])}"


def copy(tx: Tx, source_id: str, root_id: str) -> None:
    sql = "INSERT INTO sf_readings SELECT ?, hash, subjects, spares FROM sf_readings WHERE root_id = ?"
    tx.run(sql, root_id, source_id)
