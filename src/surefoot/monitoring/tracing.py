"""OpenTelemetry spans. A run's id is its trace's id, so processes need to pass nothing to each other."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context

from surefoot.engine.effects import Effects
from surefoot.model.ids import as_number
from surefoot.model.states import RunState
from surefoot.model.work import Claim, Failed, Outcome, Wait
from surefoot.worker.observers import Observer

# The spans of the steps in progress, by step and fencing token.
_open: dict[tuple[str, int], trace.Span] = {}


def export_over_otlp() -> None:
    """Set up the exporter for Surefoot's commands. A program that embeds the engine sets up its own provider."""
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        resource = Resource.create()
        is_named = not str(resource.attributes["service.name"]).startswith("unknown_service")
        provider = TracerProvider(resource=resource if is_named else Resource.create({"service.name": "surefoot"}))
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)


def _within(root_id: str) -> Context:
    parent = int.from_bytes(hashlib.sha256(root_id.encode()).digest()[:8])
    sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    return trace.set_span_in_context(
        trace.NonRecordingSpan(trace.SpanContext(as_number(root_id), parent, is_remote=True, trace_flags=sampled))
    )


@contextlib.contextmanager
def within_step(
    claim: Claim, name: str, attributes: Mapping[str, object], *, is_client: bool
) -> Iterator[Callable[[Mapping[str, object]], None]]:
    """A span for a part of a step's work. It yields a function that adds attributes, except those that are None."""
    parent = trace.get_current_span()
    # A thread that the step started does not inherit its span.
    if parent.get_span_context().trace_id != as_number(claim.root_id):
        parent = _open.get((claim.step_id, claim.token)) or trace.get_current_span(_within(claim.root_id))
    kind = trace.SpanKind.CLIENT if is_client else trace.SpanKind.INTERNAL
    span = trace.get_tracer("surefoot").start_span(name, trace.set_span_in_context(parent), kind, _known(attributes))
    with trace.use_span(span, end_on_exit=True, record_exception=False, set_status_on_exception=False):
        try:
            yield lambda more: span.set_attributes(_known(more))
        except Exception as error:
            # The message may quote a prompt or a secret.
            span.set_attribute("error.type", type(error).__name__)
            span.set_status(trace.StatusCode.ERROR)
            raise


def _known(attributes: Mapping[str, object]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}


class Tracing(Observer):
    def __init__(self) -> None:
        self._tracer = trace.get_tracer("surefoot")

    def running(self, claim: Claim) -> AbstractContextManager[Any]:
        key = claim.step_id, claim.token
        if key not in _open:
            about = {"flow": claim.graph.name, "run": claim.run_id, "step": claim.spec.name, "attempt": claim.attempt}
            attributes: dict[str, Any] = {f"surefoot.{name}": value for name, value in about.items()}
            _open[key] = self._tracer.start_span(claim.spec.name, _within(claim.root_id), attributes=attributes)
        # The exception may hold a secret, so it is not recorded here. `ended` records the outcome, which is scrubbed.
        return trace.use_span(_open[key], record_exception=False, set_status_on_exception=False)

    def ended(self, claim: Claim, outcome: Outcome | None, seconds: float) -> None:
        if (span := _open.pop((claim.step_id, claim.token), None)) is None:
            return
        if isinstance(outcome, Wait):
            span.set_attribute("surefoot.waits_for", outcome.kind.value)
        elif outcome is None or isinstance(outcome, Failed):
            span.set_status(trace.StatusCode.ERROR, outcome.error.headline if outcome else "The step was taken away.")
        span.end()

    def committed(self, effects: Effects) -> None:
        for run in effects.stopped:
            if run.ended_at == effects.now and run.parent_id is None:
                attributes = {"surefoot.flow": run.flow, "surefoot.run": run.id, "surefoot.state": run.state.value}
                began = int(run.created_at * 1e9)
                span = self._tracer.start_span(
                    f"run {run.flow}", _within(run.id), attributes=attributes, start_time=began
                )
                if run.state is RunState.ERROR:
                    span.set_status(trace.StatusCode.ERROR)
                span.end(int(effects.now * 1e9))
