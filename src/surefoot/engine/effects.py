"""What a transaction leaves to be done once it has committed."""

from dataclasses import dataclass, field

from surefoot.model.rows import EventRow, Permit, RunRow, SpendRow, StepRow
from surefoot.store.queries import journal


@dataclass(slots=True)
class Effects:
    """These wake other processes and inform observers. The database is correct without them.

    The rows are the committer's own, and change again in its next transaction. Copy what must be kept.
    """

    entries: list[journal.Entry] = field(default_factory=list)
    created: list[str] = field(default_factory=list)  # top-level runs
    queued: dict[str, StepRow] = field(default_factory=dict)  # steps that became claimable, and still are
    stopped: list[RunRow] = field(default_factory=list)  # ended, paused, at a breakpoint, or deleted
    outputs: dict[str, dict[str, str | None]] = field(default_factory=dict)  # of finished runs, if in memory
    dead_letters: list[StepRow] = field(default_factory=list)
    freed_permits: list[Permit] = field(default_factory=list)
    recovered: list[tuple[str, str]] = field(default_factory=list)  # a step's name, and the stage where it stuck
    billed: list[SpendRow] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # runs whose input awaits a worker's check
    has_notices: bool = False
    next_timer: float | None = None
    wants_sweep: bool = False
    has_work_left: bool = False  # whether another worker could take some
    now: float = 0.0

    @property
    def events(self) -> list[EventRow]:
        return list(journal.events_in(self.entries))
