"""Pieces of the shell scripts that stand in for an agent's CLI."""

import json
from pathlib import Path

STREAMS = Path(__file__).with_name("streams")
RESULT = {"type": "result", "result": "Done."}


def replay(name):
    return f"cat '{STREAMS / name}.jsonl'"


def emit(*events):
    return "cat <<'END'\n" + "".join(f"{json.dumps(event)}\n" for event in events) + "END\n"
