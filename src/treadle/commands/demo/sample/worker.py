"""This script stands in for a coding agent in the demo.

It makes the edits that script.toml lists, and prints events in the format of Claude Code.

Usage: worker.py SCRIPT PAUSE_SECONDS
"""

import json
import os
import sys
import time
import tomllib
from pathlib import Path


def main(script_path: str, pause: float) -> None:
    prompt, task_id = sys.stdin.read(), os.environ["TREADLE_TASK_ID"]
    script = tomllib.loads(Path(script_path).read_text("utf-8"))
    is_answered = script["answer"] in prompt
    attempts = script["answered"][task_id] if is_answered else script[task_id]
    attempt = attempts[min(int(os.environ["TREADLE_ATTEMPT"]), len(attempts)) - 1]
    if os.environ["TREADLE_ROLE"] == "verifier":
        for path in attempt["write"]:
            print_tool_call("Read", path, pause)
        print_event(type="result", is_error=False, result=script["verdicts"][attempt["verdict"]])
        return
    for path in attempt["read"]:
        Path(path).read_bytes()
        print_tool_call("Read", path, pause)
    for path, text in attempt.get("write", {}).items():
        tool = "Edit" if os.path.exists(path) else "Write"
        Path(path).write_text(text, "utf-8")
        print_tool_call(tool, path, pause)
    print_event(type="result", is_error=False, result=attempt["report"])


def print_tool_call(tool: str, path: str, pause: float) -> None:
    """Print the event for a tool call, and pause so that a viewer has time to read it."""
    block = {"type": "tool_use", "name": tool, "input": {"file_path": path}}
    print_event(type="assistant", message={"content": [block]})
    time.sleep(pause)


def print_event(**event: object) -> None:
    sys.stdout.write(json.dumps(event) + "\n")
    sys.stdout.flush()


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
