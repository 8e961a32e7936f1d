"""Which of the URL's servers to connect to, and noticing that one has stopped answering.

A time limit on statements cannot tell a hung server from a long migration, and TCP's keep-alives are answered for a
hung server by its kernel. So when a statement has waited for a while, a second connection asks the server about it.
"""

import contextlib
import math
import os
import re
import threading
import time
import weakref
from collections import defaultdict
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_attempts

from surefoot.store.base import log
from surefoot.store.postgres.link import Address, Link

WRITABLE = "NOT pg_is_in_recovery() AND current_setting('default_transaction_read_only') = 'off'"

# These notice a silent network in seconds instead of hours. The URL can override them.
_CONNECTION_DEFAULTS = {
    "application_name": "surefoot",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
_LEAST_CONNECT_SECONDS = 2  # libpq's own minimum
_LONGEST_PATIENCE_SECONDS = 2.0
# This gives the watching thread time to ask a healthy server and get its answer.
_ASKING_SECONDS = 1.0
# A failed login has no SQLSTATE. But libpq writes what a server said as "FATAL:  ...", in any language.
_SAID_BY_A_SERVER = re.compile(r"\w:  ")


class Servers:
    def __init__(self, given: dict[str, Any], lease_seconds: float) -> None:
        self._lease = lease_seconds
        self._several = any(
            "," in given.get(key, os.environ.get(f"PG{key.upper()}", "")) for key in ("host", "hostaddr")
        )
        brief = int(min(max(lease_seconds / 3, _LEAST_CONNECT_SECONDS), 5))
        failover = {"connect_timeout": brief} if self._several else {}
        self._options: dict[str, Any] = {**_CONNECTION_DEFAULTS, **failover, **given, "client_encoding": "utf8"}
        # A longer connect_timeout is honoured up to one lease, so that a hung server is noticed within two.
        self._answer_seconds = int(max(brief, min(_seconds(given.get("connect_timeout")), lease_seconds)))
        # How long a statement waits before its server is asked about it.
        self.patience = min(lease_seconds / 4, _LONGEST_PATIENCE_SECONDS)
        self._links: weakref.WeakSet[Link] = weakref.WeakSet()
        self._left_at: dict[Address, float] = {}
        self._latest: Address | None = None
        self._guard, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._watch, name="surefoot-database-watch", daemon=True).start()

    def connect(self) -> Link:
        """Connect to a usable server. Any that failed us come last, so that a hung one causes no delay."""
        attempts, failures = self._attempts(), []
        for address in sorted(attempts, key=lambda each: self._left_at.get(each, -math.inf)):
            try:
                link = self._open(address, attempts[address])
            except psycopg.OperationalError as error:
                if isinstance(error, psycopg.errors.ConnectionTimeout):
                    self._left_at[address] = time.monotonic()
                failures.append(f"{address}: {error}" if self._several else str(error))
            else:
                self._adopt(link)
                return link
        raise psycopg.OperationalError("; ".join(failures))

    def _attempts(self) -> dict[Address, dict[str, Any]]:
        return {Address.of(each): each for each in conninfo_attempts(self._options)}

    def _open(self, address: Address, options: dict[str, Any]) -> Link:
        with contextlib.ExitStack() as on_failure:
            link = on_failure.enter_context(Link.open(address, options))
            # We ask the server itself, since libpq believes what it is told at login, and a pooler's word may be old.
            if self._several and "target_session_attrs" not in options:
                ((writable,),) = link.ask(f"SELECT {WRITABLE}", self._answer_seconds)
                if not writable:
                    raise psycopg.OperationalError("it is a standby, or read-only")
            on_failure.pop_all()
        return link

    def _adopt(self, link: Link) -> None:
        with self._guard:
            self._links.add(link)
            self._left_at.pop(link.address, None)
            before, self._latest = self._latest, link.address
        if self._several and before not in (None, link.address) and "load_balance_hosts" not in self._options:
            log.warning("store.reconnected: now connected to the database at %s, and not %s", link.address, before)

    def found_read_only(self, address: Address) -> None:
        if self._several:
            self._leave(address, "has become read-only")

    def are_answering(self) -> bool:
        return not self._silent(self.patience + _ASKING_SECONDS)

    def close(self) -> None:
        self._closed.set()

    def _open_links(self, address: Address | None = None) -> list[Link]:
        with self._guard:
            return [link for link in self._links if not link.is_cut and address in (None, link.address)]

    def _silent(self, seconds: float) -> list[Link]:
        since = time.monotonic() - seconds
        return [link for link in self._open_links() if max(link.asked_at, link.vouched_at) < since]

    def _watch(self) -> None:
        # The watch goes on after closing, for as long as any statement waits for an answer.
        while not self._closed.is_set() or any(link.asked_at < math.inf for link in self._open_links()):
            time.sleep(self.patience / 4)
            by_server = defaultdict(list)
            for link in self._silent(self.patience):
                by_server[link.address].append(link)
            for address, links in by_server.items():
                try:
                    self._check(address, links)
                except Exception:  # such as a thread that cannot start
                    log.exception("database-watch.failed: it will be tried again")

    def _check(self, address: Address, silent: list[Link]) -> None:
        began, asked = time.monotonic(), {link: link.asked_at for link in silent}
        try:
            states = self._session_states(address, silent)
        except psycopg.Error as error:
            # A server that is full, or too busy for a login, is still there.
            answered = any(link.answered_at > began for link in self._open_links(address))
            if not (answered or _SAID_BY_A_SERVER.search(str(error))):
                self._leave(address, "does not answer")
                return
            states = None
        for link in (link for link in silent if link.asked_at == asked[link] < math.inf):
            state = states.get(link.server_pid, "gone") if states is not None and link.server_pid else "unknown"
            if not state.startswith(("idle", "gone")):
                link.vouched_at = time.monotonic()
            # A session is also idle while a large statement or its result is on the way.
            elif state == "gone" or began - asked[link] > self._lease:
                log.warning("store.reconnecting: a connection to the database at %s has gone silent", address)
                link.cut()

    def _session_states(self, address: Address, links: list[Link]) -> dict[int, str]:
        """Return the state of each link's session by process id. Raises if the server does not answer."""
        pids = ",".join(str(link.server_pid) for link in links if link.server_pid)
        query = f"SELECT pid, coalesce(state, 'unknown') FROM pg_stat_activity WHERE pid = ANY('{{{pids}}}')"
        with self._probe(address) as probe:
            try:
                return dict(probe.ask(query, self._answer_seconds)) if pids or self._several else {}
            except psycopg.Error:
                # A pooler may only have queued the question behind healthy statements. That alone proves nothing.
                if pids or self._is_replaced(address):
                    raise
                return {}

    def _is_replaced(self, address: Address) -> bool:
        """Whether another of the URL's hosts leads to a primary, and not to the same one."""
        ours = {link.server_started for link in self._open_links(address)}
        query = f"SELECT pg_postmaster_start_time()::text WHERE {WRITABLE}"
        with contextlib.suppress(psycopg.Error):  # no name resolves
            for other in self._attempts().keys() - {address}:
                with contextlib.suppress(psycopg.Error), self._probe(other) as probe:
                    if any(started not in ours for (started,) in probe.ask(query, self._answer_seconds)):
                        return True
        return False

    def _probe(self, address: Address) -> Link:
        options = {"target_session_attrs": "any", "connect_timeout": self._answer_seconds}
        return Link.open(address, self._options | address._asdict() | options)

    def _leave(self, address: Address, reason: str) -> None:
        self._left_at[address] = time.monotonic()
        if links := self._open_links(address):
            log.warning("store.reconnecting: the database at %s %s, so its connections are closed", address, reason)
        for link in links:
            link.cut()


def _seconds(given: str | None) -> int:
    return int(given) if given and given.isdecimal() else 0
