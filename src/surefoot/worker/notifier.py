"""Delivers the outbox's notices to the webhook, each at least once."""

import logging
import threading
import time
from typing import TYPE_CHECKING

from surefoot.engine.display import WITHHELD
from surefoot.model import values
from surefoot.store.base import Store, give_up_at
from surefoot.store.queries import notices, withholding
from surefoot.store.queries.notices import Notice
from surefoot.worker.threads import MaintenanceTask, start_thread

if TYPE_CHECKING:
    from surefoot.model.settings import Settings

log = logging.getLogger("surefoot")

_TIMEOUT_SECONDS = 10.0
_LONGEST_PAUSE_SECONDS = 900.0
# A webhook that has been broken for this long must not fill the database.
_GIVE_UP_DAYS = 7
# A process that is about to exit waits this long for its last notices. Any worker sends those that are left.
_LAST_TRY_SECONDS = 5.0


def _without_quotation(notice: Notice) -> Notice:
    """Its run has read data that has been hidden since the notice was written."""
    body = values.decode(notice.body)
    text = f'Run {body["runId"]} of flow "{body["flow"]}": {body["kind"]}. {WITHHELD}'
    return notice._replace(body=values.encode(body | {"text": text}))


class Notifier:
    def __init__(self, store: Store, settings: "Settings") -> None:
        self._store, self._settings = store, settings
        self._sending, self._is_closed = threading.Lock(), False
        self._quiet_until = 0.0
        self._task = MaintenanceTask("notices", self._send_due)
        self._task.start()
        self.nudge = self._task.nudge

    def close(self) -> None:
        def last_try() -> None:
            give_up_at.set(time.monotonic())
            try:
                self._send_due()
            except Exception:
                log.debug("notice.left: the last notices are left to the next worker", exc_info=True)

        self._task.stop()
        start_thread("notices", last_try).join(_LAST_TRY_SECONDS)
        self._is_closed = True

    def _send_due(self) -> float:
        """Send what is due, oldest first, and return the seconds until the next look."""
        with self._sending:
            while not self._is_closed:
                notice, now = self._store.read(lambda tx: (notices.first(tx), tx.now))
                wait = max(notice.due_at - now, self._quiet_until - time.monotonic()) if notice else None
                if notice is None or (wait or 0) > 0:
                    return min(wait or self._settings.sweep_seconds, self._settings.sweep_seconds)
                self._try(notice)
        return self._settings.sweep_seconds

    def _try(self, notice: Notice) -> None:
        store, lease = self._store, self._settings.lease_seconds
        if not store.write(lambda tx: notices.claim(tx, notice, tx.now + lease)):
            return
        is_withheld = store.read(lambda tx: withholding.withheld_among(tx, [notice.root_id]))
        problem, asked_for = self._post(_without_quotation(notice) if is_withheld else notice)
        if problem is None:
            store.write(lambda tx: notices.remove(tx, notice.id))
        elif notice.due_at - notice.created_at > _GIVE_UP_DAYS * 86_400:
            log.error("notice.dropped: %s could not be sent for %d days: %s", notice.id, _GIVE_UP_DAYS, problem)
            store.write(lambda tx: notices.remove(tx, notice.id))
        else:
            pause = min(max(2.0 ** min(notice.tries, 30), asked_for), _LONGEST_PAUSE_SECONDS)
            # A service that asks for a pause wants it before the other notices too.
            self._quiet_until = time.monotonic() + min(asked_for, pause)
            log.warning("notice.failed: %s will be tried again in %g s: %s", notice.id, pause, problem)
            store.write(lambda tx: notices.postpone(tx, notice.id, tx.now + pause, problem))

    def _post(self, notice: Notice) -> tuple[str | None, float]:
        """Return what went wrong, if anything, and the pause that the service asks for.

        The URL is a credential. So no words of an error or a reply are kept, since they may quote it.
        """
        import httpx2

        from surefoot import transport

        settings, headers = self._settings, {"Content-Type": "application/json", "Idempotency-Key": notice.id}
        timeout = min(_TIMEOUT_SECONDS, settings.lease_seconds)
        try:
            with (
                transport.unlogged(),
                httpx2.Client(timeout=timeout, verify=transport.tls_context()) as client,
                client.stream("POST", settings.notice_url or "", content=self._body(notice), headers=headers) as reply,
            ):
                problem = None if reply.is_success else f"The webhook answered with status {reply.status_code}."
                return problem, transport.retry_after(reply.headers) or 0.0
        except Exception as error:
            return f"The webhook did not answer ({type(error).__name__}).", 0.0

    def _body(self, notice: Notice) -> str:
        body = values.decode(notice.body)
        path = f"approvals?id={body['approvalId']}" if "approvalId" in body else f"runs/{body['runId']}"
        link = f"{base.rstrip('/')}/{path}" if (base := self._settings.console_url) else None
        return values.encode(body | {"url": link, "text": f"{body['text']}\n{link}" if link else body["text"]})
