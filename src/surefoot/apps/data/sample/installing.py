"""Puts the sample where a user can try it."""

import datetime
import shlex
import shutil
import sqlite3
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from surefoot import Conflict, InputError
from surefoot.apps.data import flows, sources
from surefoot.apps.data.sample.company import write_database

if TYPE_CHECKING:
    from surefoot.terminal import Session
    from surefoot.web import Caller

NAME = "sample"
CASES = Path(__file__).parent / "cases"


def install(session: "Session | Caller", folder: Path) -> None:
    """Files that are already there are left as they are, since the user may have changed them."""
    database = folder.resolve() / "sample.db"
    url = f"sqlite:///{database}"
    if any(each["name"] == NAME and each["address"] != url for each in sources.summaries(session)):
        raise Conflict(f'Another database is the source "{NAME}". Remove that source first.').with_command(
            f"Run: surefoot data remove {NAME}"
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not database.exists():
            # Under another name first, so that a second request at the same moment never finds half of it.
            with tempfile.TemporaryDirectory(dir=folder) as drafts:
                write_database(draft := Path(drafts, database.name), datetime.date.today())
                draft.replace(database)
        for file in (file for file in flows.FOLDER.glob("*.yaml") if not (folder / file.name).exists()):
            shutil.copyfile(file, folder / file.name)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"The sample cannot be written to {folder}: {error}") from None
    sources.add(session, NAME, url, sources.Details())
    session.import_cases(flows.ask_flow().name, [CASES])


def next_steps(folder: Path) -> str:
    return f"""
With no model:
  surefoot data tables {NAME} "上个月各部门新增了多少用户？"
  surefoot data sql {NAME} "SELECT status, count(*) FROM orders GROUP BY status"
  surefoot case run {shlex.quote(str(folder / "ask.yaml"))}
With one:
  surefoot data ask {NAME} "上个月各部门新增了多少用户？\""""
