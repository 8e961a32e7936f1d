"""Running SQL on a user's own database from Python, with the limits and errors of the `sql` step.

Nothing here is checkpointed: inside a step, wrap the call in `ctx.acall` or `ctx.aonce`. For tables in Surefoot's own
database, use `ctx.transact` instead. Importing this module loads SQLAlchemy.
"""

from surefoot.model.sql_tokens import SqlToken, scan_sql
from surefoot.steps.sql.address import Address
from surefoot.steps.sql.session import MAX_ROWS, Cut, Session, SqlError, SqlRefused, in_transaction
from surefoot.store.connect import tables_made_by

__all__ = [
    "MAX_ROWS",
    "Address",
    "Cut",
    "Session",
    "SqlError",
    "SqlRefused",
    "SqlToken",
    "in_transaction",
    "scan_sql",
    "tables_made_by",
]
