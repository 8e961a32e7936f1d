"""How long the server lets a transaction stand still. A frozen worker's locks are free in about one lease."""

from dataclasses import dataclass

# Planning the largest run takes about this long between two statements.
_LEAST_IDLE_SECONDS = 3
_LONGEST_LOCK_WAIT_SECONDS = 2


@dataclass(frozen=True)
class Timeouts:
    lease: float

    @property
    def idle(self) -> float:
        """The limit between two statements. Without it, a frozen worker would block its own takeover."""
        return max(self.lease, _LEAST_IDLE_SECONDS)

    @property
    def lock(self) -> float:
        """The longest wait for a lock, after which the transaction starts again.

        If they waited on, a frozen worker's transactions would get the lock one after another, each for a lease.
        """
        return min(self.idle / 8, _LONGEST_LOCK_WAIT_SECONDS)

    def settings(self) -> list[str]:
        # tcp_user_timeout ends a session that is not idle, because its frozen client stopped reading a result.
        return [
            idle_for(self.idle),
            f"tcp_user_timeout = {_ms(self.idle)}",
            lock_for(self.lock),
            "statement_timeout = 0",
        ]


def idle_for(seconds: float) -> str:
    return f"idle_in_transaction_session_timeout = {_ms(seconds)}"


def lock_for(seconds: float) -> str:
    return f"lock_timeout = {_ms(seconds)}"


def _ms(seconds: float) -> int:
    # To the server, 0 means no limit.
    return min(max(int(1000 * seconds), 1), 2**31 - 1)
