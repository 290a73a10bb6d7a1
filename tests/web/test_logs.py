import json
from pathlib import Path

import pytest

from treadle.monitor import logs

STREAMS = Path(__file__).parents[1] / "agents/streams"


def read(path, after=0, growing=False, events=True):
    return logs.read(logs.LogFile(path, growing, events), after)


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode"])
def test_an_agents_events_are_put_into_words(agent):
    lines = read(STREAMS / f"{agent}-success.jsonl").lines
    assert [line.text for line in lines if line.kind == "message"] == ["Creating it.", "Done."]
    assert ["echo hi > made.txt" in line.text for line in lines if line.kind == "action"] == [True]
    assert [line for line in lines if line.kind == "text"] == []
    assert "error" in {line.kind for line in read(STREAMS / f"{agent}-401.jsonl").lines}


@pytest.mark.parametrize(
    ("event", "shown"),
    [
        (
            {
                "type": "tool_call",
                "subtype": "started",
                "tool_call": {"readToolCall": {"args": {"path": "a.py"}}},
            },
            [("action", "read: a.py")],
        ),
        ({"type": "tool_call", "subtype": "completed", "tool_call": {"readToolCall": {}}}, []),
        ({"type": "tool_use", "tool_name": "glob"}, [("action", "glob")]),
        ({"type": "tool_use", "parameters": {"path": "a.py"}}, []),
        (
            {"type": "tool_use", "part": {"tool": "bash", "state": {"error": "Refused"}}},
            [("action", "bash"), ("error", "Refused")],
        ),
        ({"type": "message", "role": "user", "content": "The prompt"}, []),
        ({"type": "result", "is_error": True, "error": "No luck"}, [("error", "No luck")]),
        ({"type": "error"}, [("text", '{"type": "error"}')]),
    ],
)
def test_an_event_is_decoded_by_the_agent_that_understands_it(tmp_path, event, shown):
    (path := tmp_path / "log").write_text(json.dumps(event))
    assert [(line.kind, line.text) for line in read(path).lines] == shown


def test_a_log_that_two_agents_wrote_is_read_whole(tmp_path):
    first, second = STREAMS / "claude-usage-limit.jsonl", STREAMS / "codex-success.jsonl"
    (path := tmp_path / "log").write_bytes(first.read_bytes() + second.read_bytes())
    assert read(path).lines == read(first).lines + read(second).lines
    assert {"error", "action"} <= {line.kind for line in read(path).lines}


def test_half_a_line_waits_until_it_is_whole_or_the_step_is_over(tmp_path):
    (path := tmp_path / "log").write_bytes(b"1%\r99%\r\n\x1b[31mred\xff\x1b[0m\nhal")
    first = read(path, growing=True)
    assert [line.text for line in first.lines] == ["99%", "red\ufffd"]
    assert [line.text for line in read(path, first.next).lines] == ["hal"]


def test_json_that_is_no_agents_event_is_shown_as_it_is(tmp_path):
    (path := tmp_path / "log").write_text('{"status": "error"}\n{"type": "system"}\n')
    assert [line.text for line in read(path).lines] == ['{"status": "error"}']
    assert len(read(path, events=False).lines) == 2


@pytest.mark.parametrize("growing", [True, False])
@pytest.mark.parametrize("flood", [b"line\n" * 10**6, b"x" * 10**7], ids=["lines", "one line"])
def test_of_a_flood_only_the_end_is_read(tmp_path, flood, growing):
    (path := tmp_path / "log").write_bytes(flood)
    log = read(path, growing=growing)
    assert (log.cut, log.next) == (True, len(flood))
    assert 0 < sum(len(line.text) for line in log.lines) < 5000
