"""The engine's tables, as the migrations that make them. Never edit a released migration: add one at the end."""

from surefoot.model.database import Schema
from surefoot.store.migrations.additions import add_readings, address_answers, extend_tables
from surefoot.store.migrations.credentials_backfill import note_stored_credentials
from surefoot.store.migrations.first import create_tables
from surefoot.store.migrations.journal import add_journal
from surefoot.store.migrations.revisions import add_revisions

ENGINE_SCHEMA = Schema(
    "surefoot",
    [create_tables, extend_tables, address_answers, note_stored_credentials, add_revisions, add_readings, add_journal],
)
