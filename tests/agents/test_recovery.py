"""A CLI that is still recovering is left to finish, and one that cannot recover is not."""

import pytest

from tests.agents.fakes import RESULT, emit, replay
from treadle.agents import transcript

PAUSE = "sleep 0.3\n"
"""Long enough for Treadle to end the program, if it is going to."""
REPLIED = {"type": "assistant", "message": {"content": [{"type": "text", "text": "Looking."}]}}
STEP = {"type": "step_start"}
STOP = {"type": "step_finish", "part": {"reason": "stop"}}
OVERFLOW = {"type": "error", "error": {"name": "ContextOverflowError", "data": {"message": "long"}}}
LOGGED = """echo 'level=ERROR message="stream error" small=false error.error="Slow down"' >&2\n"""


def retry(status, delay=500, **fields):
    event = {"type": "system", "subtype": "api_retry"}
    return {**event, "error_status": status, "retry_delay_ms": delay, **fields}


def reconnects(why, numbers=(2, 3, 4, 5)):
    return emit(*({"type": "error", "message": f"Reconnecting... {n}/5 ({why})"} for n in numbers))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(transcript, "LONGEST_RETRY_SECONDS", 0.1)


@pytest.mark.parametrize(
    ("cli", "failures"),
    [
        ("claude", emit(*(retry(529, attempt=n, max_retries=10) for n in range(1, 11)))),
        ("codex", reconnects("stream disconnected before completion")),
        ("codex", reconnects("unexpected status 403 Forbidden, url: wss://example.invalid/v1")),
        ("gemini", "for n in 1 2 3 4 5; do echo Attempt $n failed with status 503 >&2; done\n"),
        ("opencode", LOGGED * 5),
    ],
    ids=["claude", "codex", "codex-proxy", "gemini", "opencode"],
)
def test_retries_that_end_well_are_an_answer(ask, cli, failures):
    reply = ask(cli, failures + PAUSE + replay(f"{cli}-success"))
    assert (reply.ending, reply.message) == ("answered", "Done.")


def test_slow_websocket_retries_are_left_to_reach_the_fallback(ask, impatient):
    slowly = "".join(reconnects("request timed out", [n]) + PAUSE for n in (4, 5))
    assert ask("codex", slowly + replay("codex-success")).ending == "answered"


@pytest.mark.parametrize(
    ("cli", "blip"),
    [("claude", emit(retry(529, 0, attempt=1))), ("gemini", "echo Attempt 1 failed >&2\n")],
    ids=["claude", "gemini"],
)
def test_separate_blips_do_not_add_up_to_an_outage(ask, impatient, cli, blip):
    assert ask(cli, (blip + PAUSE) * 2 + replay(f"{cli}-success")).ending == "answered"


def test_a_long_outage_is_handed_back_only_while_no_work_would_be_lost(ask, impatient):
    outage = (emit(retry(None, delay=0)) + PAUSE) * 2 + emit(RESULT)
    assert ask("claude", outage).ending == "limited"
    assert ask("claude", emit(REPLIED) + outage).ending == "answered"


@pytest.mark.parametrize(
    ("events", "ending"),
    [([retry(401)] * 2, "unusable"), ([REPLIED, retry(529, delay=600_000)], "limited")],
)
def test_hopeless_retries_are_not_sat_through(ask, events, ending):
    reply = ask("claude", emit(*events) + "sleep 5\n" + emit(RESULT))
    assert (reply.ending, bool(reply.resets_at)) == (ending, ending == "limited")


def test_a_time_out_during_an_outage_is_a_limit(ask):
    assert ask("claude", emit(retry(529)) + "sleep 100", bounds={"timeout": 1}).ending == "limited"


def test_opencode_waiting_in_silence_after_a_failure_is_limited(ask, impatient):
    reply = ask("opencode", f"{LOGGED}sleep 100")
    assert (reply.ending, reply.error) == ("limited", "opencode: Slow down")


def test_opencodes_slow_compaction_is_waited_for_and_its_summary_is_no_answer(ask, impatient):
    summary = emit(STEP, {"type": "text", "part": {"text": "Summary"}}, STOP)
    compaction = emit(OVERFLOW) + LOGGED + PAUSE + summary + PAUSE
    answer = emit(STEP, {"type": "text", "part": {"text": "Done."}}, STOP)
    reply = ask("opencode", f"{compaction}{answer}exit 1")
    assert (reply.ending, reply.message) == ("answered", "Done.")
    assert ask("opencode", f"{compaction}exit 1").ending == "crashed"


def test_an_overflow_that_opencode_does_not_recover_from_fails_the_attempt(ask):
    reply = ask("opencode", f"{emit(OVERFLOW)}{LOGGED}exit 1")
    assert (reply.ending, reply.error) == ("crashed", "opencode: long")


REFUSALS = {
    "claude": emit(REPLIED, *(retry(401, attempt=n, max_retries=10) for n in (1, 2, 3))),
    "codex": emit({"type": "item.started", "item": {"type": "command_execution"}})
    + reconnects("unexpected status 403 Forbidden, url: http://example.invalid/v1"),
    "gemini": emit({"type": "tool_use"})
    + PAUSE
    + "for n in 1 2 3; do echo Attempt $n failed with status 403 >&2; done\n",
    "opencode": emit(STEP) + PAUSE + LOGGED.replace("Slow down", "HTTP 403") * 3,
}


@pytest.mark.parametrize("cli", REFUSALS)
def test_a_refusal_that_passes_is_sat_through_once_the_login_has_worked(ask, cli):
    assert ask(cli, REFUSALS[cli] + PAUSE + replay(f"{cli}-success")).ending == "answered"


def test_a_refusal_that_lasts_is_still_a_fault_of_the_set_up(ask):
    assert ask("codex", REFUSALS["codex"] + replay("codex-401") + "; exit 1").ending == "unusable"
    assert ask("claude", REFUSALS["claude"] + "sleep 9", bounds={"timeout": 1}).ending == "unusable"
