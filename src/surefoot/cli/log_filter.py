"""A fault of the database is logged as one line with its cause, and not as a traceback from each thread."""

import logging
import time

from surefoot.model.errors import StoreError

_REPEAT_SECONDS = 5.0


class StoreErrorsInBrief(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._last, self._quiet_until = "", 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if not (record.exc_info and isinstance(error := record.exc_info[1], StoreError)):
            return True
        if str(error) == self._last and time.monotonic() < self._quiet_until:
            return False
        self._last, self._quiet_until = str(error), time.monotonic() + _REPEAT_SECONDS
        record.msg, record.args, record.exc_info = f"{record.getMessage()}. {error}", (), None
        return True
