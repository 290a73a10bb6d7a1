"""Reading a limit's reset from the text of its error."""

import time
from datetime import UTC, datetime

import pytest

from tests.agents.fakes import emit
from treadle.agents.faults import diagnose


@pytest.fixture
def friday_afternoon(monkeypatch):
    """It is 13:00:30 UTC on Friday 25 December 2026, and the local zone is five hours behind."""
    now = datetime(2026, 12, 25, 13, 0, 30, tzinfo=UTC).timestamp()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now)
        patch.setenv("TZ", "XYZ+5")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "due"),
    [
        ("You've hit your limit · resets 3pm (UTC)", "2026-12-25 15:00"),
        ("You've hit your limit · resets 3:30pm (Europe/Madrid)", "2026-12-25 14:30"),
        ("You've hit your limit · resets 12am (America/Los_Angeles)", "2026-12-26 08:00"),
        ("You've hit your limit · resets 11am (Asia/Kolkata)", "2026-12-26 05:30"),
        ("You've hit your limit · resets 1pm (UTC)", "2026-12-25 13:00"),
        ("5-hour limit reached ∙ resets 3pm", "2026-12-25 20:00"),
        ("Weekly limit reached ∙ resets Dec 28 at 10:30am (UTC)", "2026-12-28 10:30"),
        ("You've hit your weekly limit · resets Jan 2, 9am (Etc/GMT+3)", "2027-01-02 12:00"),
        ("You've hit your limit · resets Jul 2, 2027, 9am (Europe/Madrid)", "2027-07-02 07:00"),
        ("You've hit your limit · resets Jan 2 (UTC)", "2027-01-02 00:00"),
        ("You've hit your limit · resets Mon 9am (UTC)", "2026-12-28 09:00"),
        ("You've hit your limit · resets Friday at 9am (UTC)", "2027-01-01 09:00"),
        ("You're out of extra usage · resets tomorrow at 2pm (UTC)", "2026-12-26 14:00"),
        ("Spending cap reached resets 11pm (UTC)", "2026-12-25 23:00"),
        ("Usage limit reached. Your limit will reset at 3\u202fPM PST.", "2026-12-25 23:00"),
        ("Usage limit reached. It resets at 18:15 UTC+2.", "2026-12-25 16:15"),
        ("Usage limit reached. It resets at 2026-12-26T01:00:00Z", "2026-12-26 01:00"),
        ("Usage limit reached. It resets at 2026-12-26T01:00:00+05:30", "2026-12-25 19:30"),
        (
            "Usage limit. You will regain access on 2027-01-01 at 00:00 UTC.",
            "2027-01-01 00:00",
        ),
        ("Usage limit reached. Resets in 1 hour and 30 minutes.", "2026-12-25 14:30"),
        ("You've hit your limit · resets 3pm (Mars/Olympus)", None),
        ("You've hit your limit · resets 27:90", None),
        ("You've hit your limit · resets soon", None),
        ("Connection reset by peer", None),
    ],
)
def test_a_reset_is_read_from_the_errors_text(friday_afternoon, text, due):
    fault = diagnose(text)
    read = fault.resets_at and f"{datetime.fromtimestamp(fault.resets_at, UTC):%Y-%m-%d %H:%M}"
    assert (fault.kind, read) == ("busy", due)


def test_claudes_reply_has_the_reset_that_only_its_text_gives(ask):
    said = "You've hit your limit · resets Jan 2, 2099 at 3pm (UTC)"
    reply = ask("claude", emit({"type": "result", "is_error": True, "result": said}))
    due = datetime(2099, 1, 2, 15, tzinfo=UTC).timestamp()
    assert (reply.ending, reply.resets_at) == ("limited", due)
