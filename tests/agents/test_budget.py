"""A call that is over the budget is ended while it uses tools, and never in its final answer."""

import pytest

from tests.agents.fakes import RESULT, emit, replay
from treadle.agents import budget

TOOL_CALLS = {
    "claude": {"type": "assistant", "message": {"content": [{"type": "tool_use"}]}},
    "codex": {"type": "item.started", "item": {"type": "command_execution"}},
    "opencode": {"type": "tool_use"},
    "gemini": {"type": "tool_use"},
}
ANSWERS = {
    "claude": [{"type": "assistant", "message": {"content": [{"type": "thinking"}]}}],
    "codex": [
        {"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}},
        {"type": "item.completed", "item": {"type": "todo_list"}},
    ],
    "opencode": [{"type": "step_start"}],
    "gemini": [{"type": "message", "role": "assistant", "content": "Do"}],
}


@pytest.fixture(autouse=True)
def hasty(monkeypatch):
    monkeypatch.setattr(budget, "CHECK_SECONDS", 0.1)
    monkeypatch.setattr(budget, "GRACE_SECONDS", 0.1)


@pytest.mark.parametrize("cli", TOOL_CALLS)
def test_a_call_is_ended_in_a_tool_call_but_not_in_its_answer(ask, cli):
    end_reason = ask(cli, emit(TOOL_CALLS[cli]) + "sleep 100", is_over_budget=lambda usd: True)
    assert (end_reason.ending, end_reason.over_budget) == ("halted", True)
    slowly = emit(TOOL_CALLS[cli], *ANSWERS[cli]) + "sleep 0.6\n" + replay(f"{cli}-success")
    whole = ask(cli, slowly, is_over_budget=lambda usd: True)
    assert (whole.ending, whole.over_budget) == ("answered", False)


def test_an_answer_that_comes_while_the_call_is_ended_counts(ask):
    script = f"last() {{\n{emit(RESULT)}exit\n}}\ntrap last TERM\n{emit(TOOL_CALLS['claude'])}"
    reply = ask("claude", script + "sleep 100 & wait", is_over_budget=lambda usd: True)
    assert (reply.ending, reply.message, reply.over_budget) == ("answered", "Done.", False)
