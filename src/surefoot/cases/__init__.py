"""Test cases: kept under a flow's name, and replayed offline in durable batches."""

from surefoot.cases.files import read_cases, write_cases
from surefoot.cases.junit import as_junit

__all__ = ["as_junit", "read_cases", "write_cases"]
