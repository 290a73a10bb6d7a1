"""A stand-in for a coding agent: it makes the edits in script.toml, and speaks as claude does.

Usage: worker.py SCRIPT PAUSE_SECONDS
"""

import json
import os
import sys
import time
import tomllib
from pathlib import Path


def main(script: str, pause: str) -> None:
    def emit(**event: object) -> None:
        sys.stdout.write(json.dumps(event) + "\n")
        sys.stdout.flush()

    def use(tool: str, path: str) -> None:
        block = {"type": "tool_use", "name": tool, "input": {"file_path": path}}
        emit(type="assistant", message={"content": [block]})
        time.sleep(float(pause))

    sys.stdin.read()
    scripted = tomllib.loads(Path(script).read_text("utf-8"))
    attempts = scripted[os.environ["TREADLE_TASK_ID"]]
    attempt = attempts[min(int(os.environ["TREADLE_ATTEMPT"]), len(attempts)) - 1]
    if os.environ["TREADLE_ROLE"] == "verifier":
        for path in attempt["write"]:
            use("Read", path)
        emit(type="result", is_error=False, result=scripted["verdicts"][attempt["verdict"]])
        return
    for path in attempt["read"]:
        Path(path).read_bytes()
        use("Read", path)
    for path, text in attempt.get("write", {}).items():
        tool = "Edit" if os.path.exists(path) else "Write"
        Path(path).write_text(text, "utf-8")
        use(tool, path)
    emit(type="result", is_error=False, result=attempt["report"])


if __name__ == "__main__":
    main(*sys.argv[1:])
