"""Stored graphs, cases and users' copies of the data application's flows name code by its module."""

import pkgutil

import pytest

from surefoot.http import HttpError
from surefoot.sql import SqlError, SqlRefused
from surefoot.worker.stored_errors import revived

STEPS = {
    "apps.data.asking.changes": "approval confirm propose send",
    "apps.data.asking.context": "command fields operations overview tables",
    "apps.data.asking.presenting": "present",
    "apps.data.asking.queries": "check run",
    "apps.data.catalogue.steps": "descriptions dictionaries operations publish relations tables",
    "knowledge.step": "search",
    "steps.http": "http",
    "steps.script": "script",
    "steps.sql": "sql",
    "steps.waiting": "sleep wait",
}


@pytest.mark.parametrize("module", STEPS)
def test_a_step_is_still_where_stored_flows_look_for_it(module):
    for name in STEPS[module].split():
        assert callable(pkgutil.resolve_name(f"surefoot.{module}:{name}"))


@pytest.mark.parametrize(
    ("module", "kind"), [("http_response", HttpError), ("sql_session", SqlError), ("sql_session", SqlRefused)]
)
def test_an_error_in_an_older_case_is_replayed_as_its_class(module, kind):
    assert isinstance(revived({"type": f"surefoot.steps.{module}:{kind.__name__}", "message": "No."}), kind)
