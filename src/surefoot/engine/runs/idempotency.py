"""Actions on a run that are safe to repeat, because they come with a key."""

from collections.abc import Callable
from typing import TypeVar, cast

from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.errors import Conflict, InputError
from surefoot.store.queries import runs

T = TypeVar("T")


def once(txn: Transaction, run_id: str, key: str | None, request: object, act: Callable[[], T]) -> T:
    """Act, unless this key has been used on the run or its relatives. Then give what `act` gave that time.

    `request` is all that was asked for, as JSON. A request that was refused leaves its key unused.
    """
    if key is None:
        return act()
    if not isinstance(key, str) or not key.strip():
        raise InputError(f"A key must be text that is not blank, not {key!r:.60}.")
    root_id = txn.lock_run(run_id).root_id
    hashed, asked = values.fingerprint(key), values.fingerprint([run_id, request])
    if earlier := runs.find_request(txn.sql, root_id, hashed):
        if earlier[0] != asked:
            raise Conflict(f"This key has been used for another request on run {root_id}. Use a new key.")
        return cast(T, values.decode(earlier[1]))
    answer = act()
    runs.add_request(txn.sql, root_id, hashed, asked, values.encode(answer))
    return answer
