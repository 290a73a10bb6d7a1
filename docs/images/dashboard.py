"""Make dashboard.png and dashboard-run.png from real jobs and runs. Needs Chromium.

The demo's scripted worker stands in for claude.

Usage: .venv/bin/python docs/images/dashboard.py
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from treadle.commands.demo import sample

FLOW = """name: release
default_entrypoint: notes
router: {runtime: claude}
skills:
  notes: {next: [{id: check, skill: review}]}
  review:
    next:
      - {id: ship, criteria: The notes are complete, done: true}
      - {id: redo, criteria: Something is missing, skill: notes}
      - {id: ask, criteria: A decision is needed, blocked: true, skill: notes}
"""
QUESTION = "parse() now rounds half cents. Is that worth a major version?"
ROUTE = {"route": "ask", "reason": "The version is undecided."}
CLAUDE = f"""#!/bin/sh
if [ "$TREADLE_TASK_ID $TREADLE_ROLE" = "release worker" ]; then
  printf '%s\\n' '{json.dumps({"type": "result", "result": QUESTION})}'; exit
elif [ "$TREADLE_TASK_ID" = release ]; then
  printf '%s\\n' '{json.dumps({"type": "result", "result": json.dumps(ROUTE)})}'; exit
fi
pause=0.1; [ "$TREADLE_TASK_ID $TREADLE_ROLE" != "T4 worker" ] || pause=600
exec "{sys.executable}" "{sample.WORKER}" "{sample.SCRIPT}" $pause
"""
RUNNER = """case $AGENT_SPACE_TODO_TEXT in
*billing*) echo "src/billing/tax.ts(41,7): 'rate' is possibly undefined" >&2; exit 1;;
*checkout*) echo "pytest tests/test_checkout.py --count 50"; sleep 600;;
esac"""
PARTS = ("auth", "cart", "catalog", "search", "orders", "email", "billing", "checkout", "admin")
JOBS = {
    "Migrate to strict TypeScript": ("shop", [f"Turn on strict in src/{p}" for p in PARTS]),
    "Mend flaky tests": ("api", [f"Make the {p} tests reliable" for p in PARTS[:3] + PARTS[7:]]),
}
GIT_CONFIG = "[user]\nname = Demo\nemail = demo@example.invalid\n[init]\ndefaultBranch = main\n"


@contextmanager
def scene(home: Path) -> Iterator[str]:
    """Two jobs, a run and a flow, in `home`. Gives the dashboard's address."""
    root = home / "tab"
    files = tomllib.loads(sample.SCRIPT.read_text("utf-8"))["files"]
    files |= {"../.gitconfig": GIT_CONFIG, "../bin/claude": CLAUDE, "skill-loop.yml": FLOW}
    files |= {f".claude/skills/{name}/SKILL.md": "Do it.\n" for name in ("notes", "review")}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8")
    (home / "bin/claude").chmod(0o755)
    path = os.pathsep.join([str(home / "bin"), str(Path(sys.executable).parent), os.defpath])
    env = {"PATH": path, "HOME": str(home), "TREADLE_HOME": str(home / "state"), "LANG": "C.UTF-8"}

    def do(*argv: str, text: str = "") -> str:
        return subprocess.check_output(argv, cwd=root, env=env, input=text, text=True)

    do("sh", "-c", "git init -q && git add . && git commit -qm Start")
    do("sh", "-c", "treadle flow --foreground --prompt 'Write the release notes'; [ $? = 3 ]")
    gate = ("--gate", "python3 -B -m unittest -q")
    do("treadle", "run", "TODO.md", "--commit", *gate, "--rubric", "code", "--detach")
    argv = ("treadle", "ui", "--port", "0", "--no-open")
    with subprocess.Popen(argv, cwd=root, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            for name, (folder, items) in JOBS.items():
                (home / folder).mkdir()
                how = ("--dir", str(home / folder), "--runner", RUNNER, "--cooldown", "60")
                do("treadle", "jobs", "add", name, *how, "--items", "-", text="\n".join(items))
                do("treadle", "jobs", "start", name)
            while json.loads(do("treadle", "status", "--json"))["tasks"][-1]["attempts"] == 0:
                time.sleep(0.5)
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()
            do("treadle", "runs", "stop")
            for job in json.loads(do("treadle", "jobs", "ls", "--json")):
                do("treadle", "jobs", "pause", job["name"])


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        scene(Path(folder).resolve()) as url,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1080, "height": 600}, locale="en-GB")
        page.goto(url)
        page.get_by_text("Next retry").wait_for()
        page.screenshot(path=Path(__file__).with_name("dashboard.png"), full_page=True)
        page.emulate_media(color_scheme="dark")
        page.get_by_role("link", name="TODO.md").click()
        page.get_by_role("option", name="T2").click()
        page.get_by_role("tab", name="Diff").click()
        page.get_by_text("tab/split.py", exact=True).wait_for()
        page.screenshot(path=Path(__file__).with_name("dashboard-run.png"), full_page=True)


if __name__ == "__main__":
    main()
