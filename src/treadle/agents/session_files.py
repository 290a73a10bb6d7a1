"""Reading the usage that the CLIs write to their session files while they work.

These files are all that is left of a call that was cut off. They are no stable interface, so one
that is missing or cannot be read counts as empty.
"""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from treadle.agents.json_object import JsonObject
from treadle.agents.prices import Tokens
from treadle.system.process import ProcessSpec


def claude_totals(spec: ProcessSpec, session: str) -> JsonObject | None:
    """The conversation's totals, which claude saves as it exits, on SIGTERM too."""
    home = _folder(spec, "CLAUDE_CONFIG_DIR") or _home(spec) / ".claude"
    saved = None
    for path in home.glob(f"projects/*/{glob.escape(session)}.jsonl"):
        for record in _records(path, b'"cost-state"'):
            if record.text("type") == "cost-state":
                saved = record
    return saved


def codex_requests(spec: ProcessSpec, session: str, since: float) -> list[Tokens]:
    """Every request of the session and of its sub-agents, from the time `since` on."""
    home = _folder(spec, "CODEX_HOME") or _home(spec) / ".codex"
    requests: dict[str, Tokens] = {}
    for path in home.glob("sessions/*/*/*/rollout-*.jsonl"):
        if path.stem.endswith(session) or _is_sub_agents(path, session):
            requests |= _codex_rollout(path, since)
    return list(requests.values())


def _is_sub_agents(path: Path, session: str) -> bool:
    # A file's name ends in its id, and ids grow with time, so older sessions need not be opened.
    if path.stem[-len(session) :] < session:
        return False
    opening = next(_records(path, b'"session_meta"'), JsonObject(None))
    return opening.text("payload.session_id") == session


def _codex_rollout(path: Path, since: float) -> dict[str, Tokens]:
    model = ""
    responses: dict[str, Tokens] = {}
    # Older releases write only these counts, and repeat each one.
    counts: dict[str, Tokens] = {}
    for record in _records(path, b'"turn_context"', b'"token_'):
        payload = record.at("payload")
        model = payload.text("model") or model
        if _is_before(record, since):
            continue
        if record.text("type") == "token_usage_record":
            responses[payload.text("response_id")] = codex_tokens(model, payload.at("usage"))
        elif total := payload.total("info.total_token_usage.total_tokens"):
            counts[f"{path} {total}"] = codex_tokens(model, payload.at("info.last_token_usage"))
    return responses or counts


def codex_tokens(model: str, usage: JsonObject) -> Tokens:
    return Tokens(
        model,
        usage.total("input_tokens"),
        usage.total("output_tokens"),
        cache_read=usage.total("cached_input_tokens"),
        cache_write=usage.total("cache_write_input_tokens"),
    )


def gemini_requests(spec: ProcessSpec, session: str, since: float) -> list[Tokens]:
    """Every request of the session and of its sub-agents, from the time `since` on."""
    home = (_folder(spec, "GEMINI_CLI_HOME") or _home(spec)) / ".gemini"
    paths = (
        *home.glob(f"tmp/*/chats/session-*-{glob.escape(session[:8])}.jsonl"),
        *home.glob(f"tmp/*/chats/{glob.escape(session)}/*.jsonl"),
    )
    requests: dict[str, Tokens] = {}
    for record in (record for path in paths for record in _records(path, b'"tokens"')):
        if record.text("type") == "gemini" and not _is_before(record, since):
            # A message is written again whenever one of its tool calls changes.
            requests[record.text("id")] = Tokens(
                record.text("model"),
                record.total("tokens.input", "tokens.tool"),
                record.total("tokens.output", "tokens.thoughts"),
                cache_read=record.total("tokens.cached"),
            )
    return list(requests.values())


def _folder(spec: ProcessSpec, variable: str) -> Path | None:
    value = spec.env.get(variable, os.environ.get(variable))
    return spec.cwd / value if value else None


def _home(spec: ProcessSpec) -> Path:
    return _folder(spec, "HOME") or Path(os.path.expanduser("~"))


def _records(path: Path, *words: bytes) -> Iterator[JsonObject]:
    """The lines that hold one of `words`. Most lines are long, and not worth parsing."""
    with suppress(OSError), path.open("rb") as file:
        for line in file:
            if any(word in line for word in words) and (record := JsonObject.parse(line)):
                yield record


def _is_before(record: JsonObject, since: float) -> bool:
    try:
        return datetime.fromisoformat(record.text("timestamp")).timestamp() < since
    except ValueError:
        return False
