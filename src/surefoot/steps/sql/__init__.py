"""The `sql` step kind. Importing it loads no database driver."""

from surefoot.steps.sql.step import sql

__all__ = ["sql"]
