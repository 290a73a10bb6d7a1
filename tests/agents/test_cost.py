"""The cost of one call. Expected figures are worked out from the vendors' list prices."""

import json

import pytest

from tests.agents.fakes import emit, replay

SONNET = "claude-sonnet-4-5"
"""Per million tokens: $3 in, $15 out, $0.30 to read the cache, $3.75 or $6 to write it."""
THREAD = {"type": "thread.started", "thread_id": "b"}
SAID = {"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}}


def message(name, model=SONNET, parent=None, **usage):
    body = {"id": name, "model": model, "usage": usage, "content": []}
    return {"type": "assistant", "message": body, "parent_tool_use_id": parent, "session_id": "s"}


def completed(**usage):
    return {"type": "turn.completed", "usage": usage}


def save(path, *records):
    path.parent.mkdir(parents=True)
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records) + '{"half a rec')


def test_claudes_messages_count_once_each_with_the_cache_at_its_own_rates(ask):
    cached = message(
        "a",
        input_tokens=1000,
        cache_read_input_tokens=100_000,
        cache_creation_input_tokens=30_000,
        cache_creation={"ephemeral_1h_input_tokens": 10_000},
        output_tokens=2000,
    )
    helper = message("b", "claude-haiku-4-5", parent="tool", input_tokens=50_000)
    reply = ask("claude", emit(cached, helper, cached) + "exit 1")
    assert (reply.input_tokens, reply.output_tokens) == (181_000, 2000)
    assert reply.cost_usd == pytest.approx(0.003 + 0.03 + 0.075 + 0.06 + 0.03 + 0.05)
    assert (reply.cost_estimated, reply.cost_incomplete) == (True, True)


def test_claudes_own_cost_replaces_the_estimate_and_a_later_turn_is_added(ask):
    result = {"type": "result", "total_cost_usd": 7, "usage": {"input_tokens": 1000}}
    first = emit(message("a", input_tokens=1000), result)
    reply = ask("claude", first)
    assert (reply.cost_usd, reply.input_tokens, reply.cost_estimated) == (7, 1000, False)
    reply = ask("claude", first + emit(message("b", input_tokens=100_000)))
    assert (reply.cost_usd, reply.input_tokens) == (pytest.approx(7.3), 101_000)


@pytest.mark.parametrize(
    "model",
    [
        f"{SONNET}-20250929[1m]",
        f"us.anthropic.{SONNET}-20250929-v1:0",
        f"openrouter/anthropic/{SONNET}",
        "claude-sonnet-4-9",
    ],
)
def test_a_gateways_name_and_a_newer_minor_version_have_a_price(ask, model):
    reply = ask("claude", emit(message("a", model, input_tokens=100_000)))
    assert reply.cost_usd == pytest.approx(0.3)


def test_a_model_without_a_price_is_named_and_the_rest_is_counted(ask):
    stream = emit(message("a", input_tokens=100_000), message("b", "homemade", input_tokens=5))
    reply = ask("claude", stream)
    assert (reply.cost_usd, reply.input_tokens) == (pytest.approx(0.3), 100_005)
    assert reply.uncounted == ("the model homemade, which has no known price",)


def test_a_turns_total_is_not_priced_as_one_long_prompt(ask):
    stream = emit(THREAD, SAID, completed(input_tokens=1_000_000, cached_input_tokens=900_000))
    reply = ask("codex", stream, model="gpt-5.5")
    assert (reply.cost_usd, reply.cost_incomplete) == (pytest.approx(0.5 + 0.45), False)


def test_codex_without_a_session_file_or_a_named_model_has_an_unknown_cost(ask):
    reply = ask("codex", replay("codex-success"))
    assert (reply.cost_usd, reply.cost_incomplete, len(reply.uncounted)) == (None, True, 1)
    assert ask("codex", replay("codex-success"), args=["-m", "gpt-5.5"]).cost_usd > 0


def test_an_older_codexs_session_file_gives_its_model_and_its_tokens(ask, tmp_path):
    def count(total):
        last = {"input_tokens": 100_000}
        info = {"total_token_usage": {"total_tokens": total}, "last_token_usage": last}
        return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}

    context = {"type": "turn_context", "payload": {"model": "gpt-5.5"}}
    sessions = tmp_path / ".codex/sessions/2026/01"
    save(sessions / "01/rollout-b.jsonl", context, count(100_000), count(100_000), count(200_000))
    save(sessions / "02/rollout-c.jsonl", context, count(100_000))
    reply = ask("codex", emit(THREAD, SAID) + "exit 1")
    assert (reply.cost_usd, reply.input_tokens) == (pytest.approx(1), 200_000)


def test_geminis_models_are_priced_apart_and_thinking_is_output(ask):
    used = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1500}
    stats = {**used, "models": {"gemini-2.0-flash": used, "homemade": used}}
    reply = ask("gemini", emit({"type": "result", "status": "success", "stats": stats}))
    assert (reply.output_tokens, reply.cost_usd) == (1000, pytest.approx(0.0001 + 0.0002))
    assert reply.cost_incomplete


def test_opencode_without_a_price_is_estimated_and_says_that_sub_agents_are_left_out(ask):
    step = {"reason": "stop", "cost": 0, "tokens": {"input": 100_000}}
    task = {"type": "tool_use", "part": {"tool": "task"}}
    stream = emit(task, {"type": "step_start"}, {"type": "step_finish", "part": step})
    reply = ask("opencode", stream, model=f"gateway/{SONNET}")
    assert (reply.cost_usd, reply.cost_estimated) == (pytest.approx(0.3), True)
    assert "sub-agents" in reply.uncounted[0]
