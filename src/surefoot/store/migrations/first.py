"""The first migration: the tables as they were first released. Never edit it."""

import secrets
from collections.abc import Iterable

from surefoot.model.database import Database
from surefoot.model.states import RunState, StepState, TaskStatus
from surefoot.store.migrations import tasks_view
from surefoot.store.migrations.dialects import TYPES

# An unfinished run in which nothing is due, running or waiting. There should be none.
INERT = "ended_at IS NULL AND steps_due + steps_running + steps_waiting + steps_held + children_open = 0"

# Nearly all tasks end up succeeded. Indexing those apart writes each of their entries once, not at every move.
SUCCEEDED, NOT_SUCCEEDED = "status = 'SUCCEEDED'", "status <> 'SUCCEEDED'"

_SPEND = """
    id {id} PRIMARY KEY,
    root_id {id} NOT NULL,
    run_id {id} NOT NULL,
    step_id {id} NOT NULL,
    flow TEXT NOT NULL,
    model TEXT NOT NULL,
    at {time} NOT NULL,
    kind TEXT NOT NULL,
    calls INTEGER NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost_usd {money}
"""

_FIRST = """
CREATE TABLE sf_flows (
    version {id} PRIMARY KEY,
    name TEXT NOT NULL,
    created_at {time} NOT NULL,
    is_body BOOLEAN NOT NULL,
    graph TEXT NOT NULL
);
CREATE INDEX sf_flows_name ON sf_flows (name, created_at);
CREATE TABLE sf_runs (
    id {id} PRIMARY KEY,
    root_id {id} NOT NULL,
    flow TEXT NOT NULL,
    version {id} NOT NULL,
    key TEXT,
    fingerprint {id} NOT NULL,
    input TEXT NOT NULL,
    created_at {time} NOT NULL,
    step_count INTEGER NOT NULL,
    priority INTEGER NOT NULL,
    parent_id {id},
    item INTEGER,
    depth INTEGER NOT NULL,
    forked_from {id},
    replay TEXT,
    state TEXT NOT NULL CHECK ({run_states}),
    updated_at {time} NOT NULL,
    steps_open INTEGER NOT NULL,
    submitter TEXT,
    awaited BOOLEAN NOT NULL,
    ending TEXT,
    error TEXT,
    steps_due INTEGER NOT NULL,
    steps_running INTEGER NOT NULL,
    steps_waiting INTEGER NOT NULL,
    steps_held INTEGER NOT NULL,
    last_event BIGINT NOT NULL,
    started_at {time},
    ended_at {time},
    pause TEXT,
    debug TEXT,
    undos INTEGER NOT NULL,
    loop_id {id},
    recalled TEXT,
    children_open INTEGER NOT NULL,
    children INTEGER NOT NULL,
    child_steps INTEGER NOT NULL,
    steps_succeeded INTEGER NOT NULL,
    errors INTEGER NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost_usd {money} NOT NULL,
    unknown_calls INTEGER NOT NULL,
    unpriced_calls INTEGER NOT NULL,
    budget_tokens BIGINT,
    budget_usd {money},
    calls_in_flight INTEGER NOT NULL,
    tokens_at_risk BIGINT NOT NULL,
    usd_at_risk {money} NOT NULL,
    revision BIGINT NOT NULL
) {clustered};
CREATE UNIQUE INDEX sf_runs_key ON sf_runs (key) WHERE key IS NOT NULL;
CREATE INDEX sf_runs_unfinished ON sf_runs (fingerprint) WHERE ended_at IS NULL;
CREATE INDEX sf_runs_newest ON sf_runs (created_at, id) WHERE id = root_id;
CREATE INDEX sf_runs_of_flow ON sf_runs (flow, created_at, id) WHERE id = root_id;
CREATE INDEX sf_runs_in_state ON sf_runs (state, created_at, id) WHERE id = root_id AND state <> 'finished';
CREATE INDEX sf_runs_ended ON sf_runs (ended_at) WHERE ended_at IS NOT NULL AND id = root_id;
CREATE INDEX sf_runs_tree ON sf_runs (root_id, parent_id, id) WHERE parent_id IS NOT NULL;
CREATE INDEX sf_runs_open_tree ON sf_runs (root_id, parent_id) WHERE parent_id IS NOT NULL AND ended_at IS NULL;
CREATE INDEX sf_runs_loop ON sf_runs (loop_id) WHERE loop_id IS NOT NULL;
CREATE INDEX sf_runs_inert ON sf_runs (id) WHERE {inert};
CREATE TABLE sf_steps (
    id {id} PRIMARY KEY,
    run_id {id} NOT NULL,
    root_id {id} NOT NULL,
    position INTEGER NOT NULL,
    flow TEXT NOT NULL,
    name TEXT NOT NULL,
    lane {id} NOT NULL,
    priority INTEGER NOT NULL,
    state TEXT NOT NULL CHECK ({step_states}),
    updated_at {time} NOT NULL,
    unknown_edges INTEGER NOT NULL,
    taken_edges INTEGER NOT NULL,
    status TEXT CHECK ({task_statuses}),
    stage TEXT,
    turn_at {time},
    queued_at {time},
    wake_at {time},
    wait_kind TEXT,
    wait_key {id},
    wait_reason TEXT,
    wait_seats INTEGER,
    seated BOOLEAN NOT NULL,
    begun BOOLEAN NOT NULL,
    held BOOLEAN NOT NULL,
    undoing BOOLEAN NOT NULL,
    undone BOOLEAN NOT NULL,
    generation INTEGER NOT NULL,
    reopened INTEGER NOT NULL,
    throttles INTEGER NOT NULL,
    calls_in_flight INTEGER NOT NULL,
    token BIGINT NOT NULL,
    attempts INTEGER NOT NULL,
    attempts_forgiven INTEGER NOT NULL,
    crashes INTEGER NOT NULL,
    suspect BOOLEAN NOT NULL,
    owner TEXT,
    lease_until {time},
    started_at {time},
    output TEXT,
    error TEXT
) {clustered};
CREATE INDEX sf_steps_queued ON sf_steps (lane, priority DESC, id) WHERE queued_at IS NOT NULL;
CREATE INDEX sf_steps_waiting ON sf_steps (wait_kind, wait_key, priority DESC, id) WHERE wait_kind IS NOT NULL;
CREATE INDEX sf_steps_leased ON sf_steps (owner, lease_until) WHERE lease_until IS NOT NULL;
CREATE INDEX sf_steps_timed ON sf_steps (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX sf_tasks_unsettled ON sf_steps (status, turn_at, id, stage) WHERE {not_succeeded};
CREATE INDEX sf_tasks_succeeded ON sf_steps (turn_at, id) WHERE {succeeded};
CREATE INDEX sf_tasks_of_type ON sf_steps (name, turn_at, id) WHERE {succeeded};
CREATE INDEX sf_tasks_of_flow ON sf_steps (flow, turn_at, id) WHERE {succeeded};
CREATE TABLE sf_tallies (shard INTEGER PRIMARY KEY, succeeded BIGINT NOT NULL);
CREATE TABLE sf_attempts (
    step_id {id} NOT NULL,
    number INTEGER NOT NULL,
    worker TEXT,
    token BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    stage TEXT,
    output TEXT,
    error TEXT,
    started_at {time},
    ended_at {time},
    PRIMARY KEY (step_id, number)
) {clustered};
CREATE TABLE sf_records (
    step_id {id} NOT NULL,
    name {id} NOT NULL,
    attempt INTEGER NOT NULL,
    at {time} NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (step_id, name)
) {clustered};
CREATE TABLE sf_events (
    run_id {id} NOT NULL,
    seq BIGINT NOT NULL,
    at {time} NOT NULL,
    kind TEXT NOT NULL,
    step TEXT,
    data TEXT,
    PRIMARY KEY (run_id, seq)
) {clustered};
CREATE INDEX sf_events_notes ON sf_events (run_id, step, seq) WHERE kind = 'step.note';
CREATE INDEX sf_events_recoveries ON sf_events (at) WHERE kind = 'step.recovering';
CREATE TABLE sf_values (
    root_id {id} NOT NULL,
    hash {id} NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (root_id, hash)
);
CREATE TABLE sf_seats (
    key {id} NOT NULL,
    number INTEGER NOT NULL,
    step_id {id},
    ticket TEXT,
    expires_at {time},
    PRIMARY KEY (key, number)
);
CREATE INDEX sf_seats_step ON sf_seats (step_id) WHERE step_id IS NOT NULL;
CREATE INDEX sf_seats_expiring ON sf_seats (expires_at) WHERE expires_at IS NOT NULL;
CREATE TABLE sf_loops (
    id {id} PRIMARY KEY,
    root_id {id} NOT NULL,
    run_id {id} NOT NULL,
    step_id {id} NOT NULL,
    version {id} NOT NULL,
    concurrency INTEGER NOT NULL,
    collect BOOLEAN NOT NULL,
    unstarted INTEGER NOT NULL,
    reopened INTEGER NOT NULL,
    active INTEGER NOT NULL,
    halted BOOLEAN NOT NULL,
    cause {id}
) {clustered};
CREATE TABLE sf_items (
    loop_id {id} NOT NULL,
    position INTEGER NOT NULL,
    input TEXT NOT NULL,
    PRIMARY KEY (loop_id, position)
) {clustered};
CREATE TABLE sf_undos (
    run_id {id} NOT NULL,
    seq BIGINT NOT NULL,
    step_id {id} NOT NULL,
    child_id {id},
    PRIMARY KEY (run_id, seq)
) {clustered};
CREATE TABLE sf_variables (
    run_id {id} NOT NULL,
    name {id} NOT NULL,
    seq BIGINT NOT NULL,
    step_id {id} NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (run_id, name, seq)
) {clustered};
CREATE TABLE sf_signals (
    root_id {id} NOT NULL,
    name {id} NOT NULL,
    seq BIGINT NOT NULL,
    run_id {id} NOT NULL,
    at {time} NOT NULL,
    data TEXT NOT NULL,
    promised_to {id},
    PRIMARY KEY (root_id, name, seq)
) {clustered};
CREATE TABLE sf_schedules (
    id {id} PRIMARY KEY,
    flow TEXT NOT NULL,
    version {id} NOT NULL,
    cron TEXT NOT NULL,
    timezone TEXT NOT NULL,
    input TEXT NOT NULL,
    next_at {time} NOT NULL
);
CREATE INDEX sf_schedules_due ON sf_schedules (next_at);
CREATE TABLE sf_spend ({spend});
CREATE INDEX sf_spend_step ON sf_spend (step_id);
CREATE INDEX sf_spend_at ON sf_spend (at);
CREATE TABLE sf_reservations ({spend});
CREATE INDEX sf_reservations_step ON sf_reservations (step_id);
CREATE TABLE sf_cache (
    key {id} PRIMARY KEY,
    flow TEXT NOT NULL,
    created_at {time} NOT NULL,
    expires_at {time},
    spent TEXT NOT NULL,
    variables TEXT NOT NULL,
    output TEXT NOT NULL,
    computed_by {id}
);
CREATE INDEX sf_cache_expiring ON sf_cache (expires_at) WHERE expires_at IS NOT NULL;
CREATE TABLE sf_cases (
    flow {id} NOT NULL,
    name {id} NOT NULL,
    created_at {time} NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (flow, name)
);
CREATE TABLE sf_sources (
    version {id} PRIMARY KEY,
    flow TEXT NOT NULL,
    saved_at {time} NOT NULL,
    saved_by TEXT NOT NULL,
    replaces {id},
    source TEXT NOT NULL
);
CREATE TABLE sf_tokens (
    id {id} PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    hash {id} NOT NULL UNIQUE,
    created_at {time} NOT NULL,
    revoked_at {time}
);
CREATE TABLE sf_audit (
    id {id} PRIMARY KEY,
    at {time} NOT NULL,
    actor TEXT,
    action TEXT NOT NULL,
    subject TEXT NOT NULL
);
CREATE TABLE sf_deployment (id TEXT NOT NULL);
CREATE TABLE sf_workers (
    id {id} PRIMARY KEY,
    serves TEXT NOT NULL,
    slots INTEGER NOT NULL,
    started_at {time} NOT NULL,
    alive_until {time} NOT NULL
)
"""

# Rows here are rewritten at every move. Vacuuming by a count of dead rows, rather than by a share of
# a table that is mostly history, keeps the queue's indexes small however long the history gets.
HOT = (
    "fillfactor = 70, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,"
    " autovacuum_analyze_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 1, vacuum_index_cleanup = on"
)
_POSTGRES_ONLY = [
    "CREATE TABLE sf_receipts (writer TEXT PRIMARY KEY, receipt BIGINT NOT NULL, at TIMESTAMPTZ NOT NULL)",
    *(
        f"ALTER TABLE sf_{table} SET ({HOT})"
        for table in ("runs", "steps", "seats", "loops", "reservations", "workers", "receipts", "tallies")
    ),
]


def _one_of(column: str, values: Iterable[str], dialect: str) -> str:
    """Write a check that is cheap at every write: PostgreSQL parses it anew, and SQLite indexes any IN list."""
    if dialect == "postgresql":
        return f"{column} = ANY('{{{','.join(values)}}}')"
    return " OR ".join(f"{column} = '{value}'" for value in values)


def create_tables(db: Database) -> None:
    script = _FIRST.format(
        run_states=_one_of("state", RunState, db.dialect),
        step_states=_one_of("state", StepState, db.dialect),
        task_statuses=_one_of("status", TaskStatus, db.dialect),
        inert=INERT,
        succeeded=SUCCEEDED,
        not_succeeded=NOT_SUCCEEDED,
        spend=_SPEND.format(**TYPES[db.dialect]),
        **TYPES[db.dialect],
    )
    for statement in script.split(";") + (_POSTGRES_ONLY if db.dialect == "postgresql" else []):
        db.execute(statement)
    tasks_view.create(db)
    db.execute("INSERT INTO sf_deployment VALUES (:id)", {"id": secrets.token_hex(16)})
