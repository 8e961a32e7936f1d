"""What the engine logs about runs, and the two formats of its commands' logs."""

import json
import logging

from surefoot.engine.effects import Effects
from surefoot.model.rows import BY_OPERATOR
from surefoot.model.times import iso
from surefoot.worker.observers import current_claim

log = logging.getLogger("surefoot")

_LOGGED = {
    *("started", "finished", "terminated", "error", "paused", "deadlock"),
    *("step.retrying", "step.recovering", "step.failed", "step.dead_letter", "step.handed_back"),
}


def tell(effects: Effects) -> None:
    for event in effects.events if log.isEnabledFor(logging.INFO) else ():
        if event.kind in _LOGGED:
            where, about = f" step {event.step}" if event.step else "", {"run": event.run_id, "step": event.step}
            log.info("%s: run %s%s %s", event.kind, event.run_id, where, event.data or "", extra=about)
    # A pause that nobody asked for is a warning, or a program that waits for the run would hang without a word.
    for run in effects.stopped:
        if run.parent_id is None and run.pause not in (None, BY_OPERATOR):
            advice = "Raise it with: surefoot resume" if run.is_paused_by_budget else "See how with: surefoot why"
            log.warning("run.paused: run %s: %s %s %s", run.id, run.pause, advice, run.id, extra={"run": run.id})


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        claim, message = current_claim.get(), record.getMessage()
        line = {
            "at": iso(record.created),
            "level": record.levelname,
            "logger": record.name,
            "event": message.partition(":")[0] if record.name == log.name else None,
            "message": message,
            "run": getattr(record, "run", claim and claim.run_id),
            "step": getattr(record, "step", claim and claim.spec.name),
            "traceback": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({name: value for name, value in line.items() if value}, default=str)


def write_as_json() -> None:
    """Format every log line as JSON. Lines from steps' own loggers then name their run and step too."""
    if not logging.root.handlers:
        logging.root.addHandler(logging.StreamHandler())
    for handler in (*log.handlers, *logging.root.handlers):
        handler.setFormatter(JsonFormatter())
