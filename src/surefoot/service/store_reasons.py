"""Adds to `why` the reasons that are not in a run's rows: the database cannot be written, or is damaged."""

import time
import weakref

from surefoot.model import replies
from surefoot.model.errors import StoreError
from surefoot.model.states import FINAL_RUN_STATES
from surefoot.store import health
from surefoot.store.base import Store
from surefoot.store.damage import Damaged

# A worker that cannot write looks like one that has died, or was never there.
_SYMPTOMS = ("expired_lease", "no_worker", "deadlock")
_SCAN_SECONDS = 2
# The console asks every few seconds, so a check that passed is not repeated at once. A slow scan rests for many times
# what it took. The trial write rests for a fixed time, unless the run shows a symptom.
_REST_PER_SCAN, _SLOW_SECONDS, _REST_SECONDS = 30, 0.5, 10

_sound_until: weakref.WeakKeyDictionary[Store, float] = weakref.WeakKeyDictionary()
_writable_until: weakref.WeakKeyDictionary[Store, float] = weakref.WeakKeyDictionary()


def with_store_reason(store: Store, found: replies.Why) -> replies.Why:
    """`found`, with the database's fault in front and in place of its symptoms, if it has one."""
    if found["state"] in FINAL_RUN_STATES:
        return found
    others = [reason for reason in found["reasons"] if reason["code"] not in _SYMPTOMS]
    if (fault := _fault(store, has_symptom=len(others) < len(found["reasons"]))) is None:
        return found
    if isinstance(fault, Damaged):
        code, cause = "database_damaged", "The database is damaged, so workers cannot store their work."
    else:
        code, cause = "database_unwritable", "The database cannot be written, so workers wait until it can."
    advice, run_id = fault.in_words or str(fault), found["runId"]
    reason = replies.Reason(code=code, cause=cause, remedy=str(fault), advice=advice, runId=run_id, step=None, count=1)
    return found | {"summary": f"Run {run_id} cannot move. {cause} {fault}", "reasons": [reason, *others]}


def _fault(store: Store, *, has_symptom: bool) -> StoreError | None:
    began = time.monotonic()
    if not has_symptom and began < _writable_until.get(store, 0):
        return None
    scan = has_symptom and began >= _sound_until.get(store, 0)
    if fault := health.first_fault(store, scan_seconds=_SCAN_SECONDS if scan else 0):
        return fault
    _writable_until[store] = began + _REST_SECONDS
    if scan and (took := time.monotonic() - began) > _SLOW_SECONDS:
        _sound_until[store] = began + _REST_PER_SCAN * took
    return None
