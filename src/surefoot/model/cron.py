"""When a schedule next falls due."""

import datetime
import zoneinfo
from typing import NamedTuple

from surefoot.model.errors import did_you_mean

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Schedule(NamedTuple):
    cron: str
    timezone: str
    input: str  # JSON


def next_tick(cron: str, timezone: str, after: float) -> float:
    """The first time after `after` that the schedule is due. Raise ValueError, saying why, if it is not valid."""
    from cronsim import CronSim, CronSimError

    try:
        zone = zoneinfo.ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        cities = {name.rpartition("/")[2].lower(): name for name in zoneinfo.available_timezones()}
        meant = cities.get(timezone.rpartition("/")[2].lower().replace(" ", "_"))
        advice = did_you_mean(meant, [meant]) if meant else ' Write it like "Asia/Shanghai".'
        raise ValueError(f'there is no time zone "{timezone}".{advice}') from None
    try:
        ticks = CronSim(_NICKNAMES.get(cron.strip().lower(), cron), datetime.datetime.fromtimestamp(after, zone))
        # In the hour that a clock repeats, the next wall time may already be past.
        return next(moment for tick in ticks if (moment := tick.timestamp()) > after)
    except CronSimError as error:
        raise ValueError(f'"{cron}" is not a cron expression ({error}). Write it like "30 9 * * MON-FRI".') from None
    except StopIteration:
        raise ValueError(f'"{cron}" never falls due.') from None
