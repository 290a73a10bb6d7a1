"""This test plays a night and a morning with the real `claude`, against a scripted model."""

import json
import time

from tests.support.rig import Rig

SUBSCRIPTION = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "dummy"}
ASKS = "status: blocked\nsummary: Two formats would do.\nquestion: CSV or JSON?"


def completes(*commands, lines=""):
    report = f"status: completed\nsummary: Done.\nverification: ran it\n{lines}"
    return [*({"shell": command} for command in commands), {"say": report}]


def usage_limit():
    limit = {"status": "rejected", "reset": int(time.time()), "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    return {"http_error": 429, "headers": headers}


def test_a_question_an_answer_a_limit_a_redo_and_an_undo(project, tmp_path):
    project.backlog("Export", "Store", "Report (depends on 2)", "Decorate")
    users_work = project.dirty()
    project.git("tag", "evening")
    before, rig = users_work(), Rig(tmp_path / "rig", "claude")

    def treadle(*args, rules=(), code=0):
        done = rig.run(["treadle", *args], rules, cwd=project.root, env=SUBSCRIPTION)
        assert done.returncode == code, done.stdout + done.stderr
        return done

    run = project.run_args("--agent", "claude", "--gate", "test -s TODO.md", "--mark")
    resumed = completes("echo second >> store.txt", lines="notes: The table is called bills.")
    night = [
        {"match": "Your last turn was cut off", "beside_results": True, "steps": resumed},
        {"match": "# Task 1:", "steps": [{"shell": "echo draft > export.txt"}, {"say": ASKS}]},
        {"match": "# Task 2:", "steps": [{"shell": "echo first | tee store.txt"}, usage_limit()]},
        {
            "match": "The table is called bills.",
            "conversations": 1,
            "steps": completes("echo a > r"),
        },
        {"match": "# Task 4:", "steps": completes("echo > d", lines="commit: Add a border")},
    ]
    done = treadle(*run, rules=night, code=1)
    first, second, *_ = json.loads(done.stdout)["tasks"]
    assert (first["outcome"], first["question"]) == ("blocked", "CSV or JSON?")
    assert (second["attempts"], project.read("store.txt")) == (1, "first\nsecond\n")
    # The calls before and after the limit are one conversation, and each other task has its own.
    sessions = [
        {each["conversation"] for each in done.requests if each["rule"] == n} for n in range(5)
    ]
    assert (sessions[0], len(set().union(*sessions))) == (sessions[2], 4)

    treadle("answer", "1", "Use CSV.")
    treadle("redo", "3", "Sort the rows.")
    treadle("undo", "2", code=2)
    treadle("undo", "4")
    morning = [
        {"match": "Use CSV.", "steps": completes("echo csv >> export.txt")},
        {"match": "Sort the rows.", "steps": completes("echo b >> r")},
    ]
    treadle(*run, rules=morning)

    assert project.subjects() == [
        *("Store", "Report", "Add a border"),
        *('Revert "Add a border"', "Export", "Report (correction)"),
    ]
    assert (project.read("export.txt"), project.read("r")) == ("draft\ncsv\n", "a\nb\n")
    assert (project.exists("d"), project.read("TODO.md").count("[x]")) == (False, 3)
    assert users_work() == before
    report = json.loads(treadle("status", "--since", "evening", "--json").stdout)
    assert [(task["outcome"], task["attempts"]) for task in report["tasks"]] == [
        *(("completed", 2), ("completed", 1), ("completed", 2), ("skipped", 1))
    ]
