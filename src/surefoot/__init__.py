"""Surefoot runs long, expensive jobs so that they survive crashes and never pay twice for finished work."""

from surefoot.extras import require_extra
from surefoot.model.database import Database, Schema
from surefoot.model.decision import Decision
from surefoot.model.errors import (
    ChildFailed,
    Conflict,
    InputError,
    NotFound,
    PermanentError,
    RunFailed,
    SurefootError,
    Throttled,
    WaitTimeout,
)
from surefoot.model.masks import hide_secrets
from surefoot.model.text import decode_text
from surefoot.model.usage import Usage
from surefoot.service.blocking_run import BlockingRun
from surefoot.service.client import Client
from surefoot.service.engine import Engine
from surefoot.service.flow import Flow
from surefoot.service.run import Run
from surefoot.worker.context import Context

__all__ = [
    "BlockingRun",
    "ChildFailed",
    "Client",
    "Conflict",
    "Context",
    "Database",
    "Decision",
    "Engine",
    "Flow",
    "InputError",
    "NotFound",
    "PermanentError",
    "Run",
    "RunFailed",
    "Schema",
    "SurefootError",
    "Throttled",
    "Usage",
    "WaitTimeout",
    "decode_text",
    "hide_secrets",
    "require_extra",
]
