"""This module computes when a schedule is next due.

A schedule is five fields of cron, an alias such as `@daily`, or an interval such as `@every 90s`.
It may start with a time zone, as in `CRON_TZ=Asia/Seoul`.
"""

import os
import re
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_ALIASES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_SECONDS_PER_UNIT = {"ms": 0.001, "h": 3600, "m": 60, "s": 1}
_NUMBER_AND_UNIT = rf"(\d{{1,9}}(?:\.\d+)?)({'|'.join(_SECONDS_PER_UNIT)})"


def next_time(schedule: str, now: float) -> float:
    """Return the first due time after `now`, or raise ValueError with the reason."""
    words = schedule.split()
    zone = _local_zone()
    if words and words[0].startswith(("CRON_TZ=", "TZ=")):
        name = words.pop(0).partition("=")[2]
        zone = _zone(name)
        if not zone:
            raise ValueError(f'"{name}" is not a time zone')
    if words[:1] == ["@every"]:
        return now + _interval("".join(words[1:]))
    fields = _ALIASES.get(" ".join(words), " ".join(words)).replace("?", "*").split()
    if len(fields) != 5:
        raise ValueError("it does not have five fields")
    # When both the day of the month and the weekday are restricted, cron needs only one to match.
    # skill-loop counts `*/2` as a restriction and CronSim does not, so the range is spelled out.
    for index, full_range in ((2, "1-31"), (4, "0-6")):
        fields[index] = re.sub(r"^\*(?=/(?!1$))", full_range, fields[index])
    try:
        times = CronSim(" ".join(fields), datetime.fromtimestamp(now, zone))
        return next(due for due in map(datetime.timestamp, times) if due > now)
    except CronSimError as error:
        raise ValueError(f"it has a {str(error).lower()}") from error
    except StopIteration:
        raise ValueError("it is never due") from None


def _interval(text: str) -> float:
    """Return the seconds in a duration such as `1h30m`, but at least one."""
    if not re.fullmatch(f"(?:{_NUMBER_AND_UNIT})+", text):
        raise ValueError("@every needs a time such as 90s or 1h30m")
    parts = re.findall(_NUMBER_AND_UNIT, text)
    return max(1.0, sum(float(number) * _SECONDS_PER_UNIT[unit] for number, unit in parts))


def _zone(name: str) -> tzinfo | None:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None


def _local_zone() -> tzinfo | None:
    """Return the local time zone with its daylight-saving rules, or None if they cannot be read.

    The rules are needed to tell apart the two hours that have the same clock time in autumn.
    """
    if "TZ" in os.environ:
        return _zone(os.environ["TZ"].removeprefix(":"))
    try:
        with open("/etc/localtime", "rb") as file:
            return ZoneInfo.from_file(file)
    except (OSError, ValueError):
        return None
