"""This module reads the time at which a usage limit resets from the text of an error."""

import re
import time
from datetime import UTC, datetime, timedelta, timezone, tzinfo

_WAIT = re.compile(
    r"(?:try again|retry|resets?) (?:in|after) ((?:[\d.]{1,12} ?[a-z]+,? ?(?:and )?){1,4})"
)
_SECONDS_PER_UNIT = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_DAY = (
    r"\d{4}-\d\d-\d\d|today|tomorrow|(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
    r"|(?:[a-z]{3,9},? )?(?:[a-z]{3,9} \d\d?(?:st|nd|rd|th)?\b|\d\d? [a-z]{3,9})(?:,? \d{4})?"
)
_CLOCK = r"\d\d?(?::\d\d){0,2}\s?[ap]m|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
_ZONE = r"\((?P<named>[\w/+:-]+)\)|(?P<bare>(?-i:UTC|GMT)?[+-]\d[\d:]*|(?-i:Z|UTC|[A-Z]{1,3}T)\b)"
_MOMENT = re.compile(
    r"(?:resets?|try again|regain access|available again)(?: at| on| after)?:? "
    rf"(?=\w)(?:(?!at )(?P<day>{_DAY})(?:,? (?:at )?|T)?)??(?P<clock>{_CLOCK}) ?(?:{_ZONE})?"
    rf"|resets?(?: on)? (?P<whole_day>{_DAY})(?: \((?P<day_zone>[\w/+:-]+)\))?",
    re.IGNORECASE,
)
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?")
_ABBREVIATIONS = {
    **dict.fromkeys(("PT", "PST", "PDT"), "America/Los_Angeles"),
    **dict.fromkeys(("MT", "MDT"), "America/Denver"),
    **dict.fromkeys(("CT", "CST", "CDT"), "America/Chicago"),
    **dict.fromkeys(("ET", "EST", "EDT"), "America/New_York"),
    **dict.fromkeys(("CET", "CEST"), "Europe/Paris"),
    "BST": "Europe/London",
    "JST": "Asia/Tokyo",
}
JUST_PASSED = timedelta(hours=1)
"""A time this recent means that the reset is late, not that it is due on the next day."""


def announced_reset(text: str) -> float | None:
    """Return the reset that `text` gives as a wait or as a time, in epoch seconds."""
    if seconds := _stated_wait(text):
        return time.time() + seconds
    return stated_time(text, time.time())


def _stated_wait(text: str) -> float:
    """Return the seconds in a phrase such as "try again in 2 hours 5 minutes", or else 0."""
    match = _WAIT.search(text.lower())
    if not match:
        return 0
    parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|[dhms])", match[1])
    return sum(float(amount) * _SECONDS_PER_UNIT[unit] for amount, unit in parts)


def stated_time(text: str, now: float) -> float | None:
    """Return the time in a phrase such as "resets 3pm (UTC)" or "try again at Jan 2nd 7:37 AM".

    A time without a zone is local.
    """
    match = _MOMENT.search(text)
    if not match:
        return None
    try:
        zone = _zone(match["named"] or match["bare"] or match["day_zone"] or "")
        day = (match["day"] or match["whole_day"] or "").lower()
        return _next_time(day, match["clock"] or "", datetime.fromtimestamp(now, zone)).timestamp()
    except (ValueError, LookupError, OverflowError, OSError):
        return None


def _next_time(day: str, clock: str, now: datetime) -> datetime:
    """Return the next moment that fits `day` and `clock`, either of which may be empty."""
    # Few runs meet a usage limit, so these imports are kept out of every command's start-up.
    from dateutil import parser
    from dateutil.relativedelta import relativedelta

    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if day in ("today", "tomorrow"):
        today = parser.parse(clock or "0:00", default=midnight)
        return today if day == "today" else today + timedelta(days=1)
    due = parser.parse(f"{day} {clock}", default=midnight)
    if due >= now - JUST_PASSED or re.search(r"\d{4}", day):
        return due
    if not day:
        return due + timedelta(days=1)
    if day.isalpha():  # It is a day of the week.
        return due + timedelta(weeks=1)
    # A date of a few days ago is a stale message. One of months ago is next year's.
    return due + relativedelta(years=1) if now - due > timedelta(days=30) else due


def _zone(name: str) -> tzinfo | None:
    """Return the time zone that `name` stands for, or None for the local one."""
    from zoneinfo import ZoneInfo  # This import would add milliseconds to every start-up.

    if name.upper() in ("Z", "UTC", "GMT"):
        return UTC
    if not name or name in time.tzname:
        return None
    if offset := _OFFSET.fullmatch(name):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    return ZoneInfo(_ABBREVIATIONS.get(name, name))
