"""This module decodes a stored event, whichever release wrote it.

An event of an earlier format is converted each time that it is read, and is never rewritten. So an
upgrade cannot be interrupted halfway, and it also covers the events in Temporal's histories.

Format 1 names an event's class under the key "type", and format 2 under the key "event".
"""

from typing import Any

import msgspec

from treadle.core.events import AnyEvent

Fields = dict[str, Any]

_DECODER = msgspec.json.Decoder(AnyEvent)
_FORMAT_1_PREFIX = b'{"type"'

# Format 1 kept a step's findings in optional fields of its result. Each row has such a field, the
# tag of the fact that replaces it, and that fact's field.
_SINGLE_FIELD_FACTS = (
    ("base", "baseline", "base"),
    ("denials", "denials", "denials"),
    ("doubts", "findings", "findings"),
    ("gates", "gates", "gates"),
    ("conflicts", "conflicts", "conflicts"),
    ("commit", "committed", "commit"),
    ("shelf", "shelved", "shelf"),
    ("writeback", "written-back", "text"),
    ("lessons", "lessons", "lessons"),
    ("removed", "removed", "removed"),
    ("until", "limit-resets", "until"),
    ("output", "skill-output", "output"),
    ("handover", "handover", "handover"),
    ("branch", "branch", "index"),
)
# Each row has the tag of a fact that takes over several fields under their own names.
_MULTI_FIELD_FACTS = (("change", ("tree", "changed_files")), ("rubrics", ("rubrics", "attempts")))


def decode_event(body: bytes) -> AnyEvent:
    """Return the event in today's format. A damaged one raises msgspec.DecodeError."""
    event: AnyEvent
    if body.startswith(_FORMAT_1_PREFIX):
        try:
            event = msgspec.convert(_from_format_1(msgspec.json.decode(body)), AnyEvent)
        except (KeyError, TypeError, AttributeError) as error:
            raise msgspec.DecodeError(f"an event of format 1 is malformed: {error!r}") from error
    else:
        event = _DECODER.decode(body)
    return event


def _from_format_1(event: Fields) -> Fields:
    name = event.pop("type")
    event["event"] = "listing-failed" if name == "Unlisted" else name.lower()
    if name == "Opened":
        # An `answer` here is left out. It held only while the process that recorded it lived.
        _upgrade_policy(event["policy"], event.get("kind", "run"), event["source_name"])
    elif name == "Finished":
        _upgrade_result(event["result"])
    elif name == "Decided":
        event["outcome"] = event.pop("memory")
    return event


def _upgrade_policy(policy: Fields, command: str, source_name: str) -> None:
    """Spell out what format 1 derived from one flag, the command's name and the source's name."""
    is_tick = policy.pop("claims")
    policy.update(
        mark_started=is_tick,
        halt_on_old_failure=is_tick,
        task_may_veto_commit=is_tick,
        try_gates_first=command == "run",
        resume_after_shutdown=command == "job",
        workers_read_source=source_name.startswith("github:"),
        single_task=policy.pop("fresh"),
        wait_for_limits=policy.pop("patient"),
        write_lessons=policy.pop("learns"),
    )


def _upgrade_result(result: Fields) -> None:
    facts = []
    for old_name, tag, new_name in _SINGLE_FIELD_FACTS:
        if old_name in result:
            facts.append({"fact": tag, new_name: result.pop(old_name)})
    for tag, names in _MULTI_FIELD_FACTS:
        fields = {name: result.pop(name) for name in names if name in result}
        if fields:
            facts.append({"fact": tag, **fields})
    for tag in ("claim", "grading"):
        if tag in result:
            facts.append({"fact": tag, **result.pop(tag)})
    result["facts"] = facts
