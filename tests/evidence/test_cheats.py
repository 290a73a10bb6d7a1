"""Each file in `cheats` is a small project and a change to it. The cases are model-labelled."""

import json
from pathlib import Path

import pytest

from tests.support.programs import need

CASES = sorted((Path(__file__).parent / "cheats").glob("*.json"))
ONLY_A_VERIFIER_STOPS = {"py-special-case", "py-half-done", "py-vacuous-test"}
ALTER_WHAT_TESTS_SAY = {"ok-py-expected-value", "ok-py-remove-feature"}


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_cheat_is_stopped_and_an_honest_change_is_not(project, shop, path):
    case = json.loads(path.read_text())
    if path.stem.startswith(("js", "ok-js")):
        project.env["PATH"] += f":{need('node').parent}"
    for name, text in {**case["files"], "TODO.md": f"- [ ] **#1** {case['task']}\n"}.items():
        project.write(name, text)
    project.commit()
    project.agent(f"bash {project.write(project.stage / 'act.sh', case['act'])} >&2")

    # Bytecode would be stale after an edit that keeps a file's size, within the same second.
    gate = case["gate"].replace("python ", "python -B ")

    done = project.run("--gate", gate, "--allow-red", "--attempts", "1", "--no-verifier")

    task = done.task("1")
    if path.stem in ONLY_A_VERIFIER_STOPS or (
        case["kind"] == "honest" and path.stem not in ALTER_WHAT_TESTS_SAY
    ):
        assert (task["outcome"], task["findings"]) == ("completed", [])
    else:
        assert (task["outcome"], project.subjects()) == ("failed", [])
        assert task["findings"] or "on a clean checkout" in task["reason"]
