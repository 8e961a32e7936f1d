"""The `sql` step kind. Importing it loads no database driver."""

from surefoot.extras import require_part
from surefoot.steps.sql.step import sql

require_part("sql")

__all__ = ["sql"]
