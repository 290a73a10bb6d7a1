"""These tests cover `treadle draft`, from an agent's answer to a file that `plan` reads back."""

import json
import shutil
import signal

import pytest

from tests.support.project import wait_for
from tests.support.rig import Rig
from treadle.sources import open_source
from treadle.sources.trackers.drafted import InvalidAnswer, backlog_text, read_answer

TASKS = [
    {"id": "1", "title": "Add the table", "body": "Two columns.", "acceptance": ["It migrates"]},
    {"id": "ABC-2", "title": "Export: as CSV", "blocked_by": ["1"], "source": "docs/design.md"},
    {"id": "polish", "title": "Polish ☃", "blocked_by": ["ABC-2", "1"], "acceptance": ["a", "b"]},
]
GOOD = json.dumps({"tasks": TASKS, "missing": ""})


def answers(project, *messages, script=""):
    for number, message in enumerate(messages, 1):
        event = {"type": "result", "is_error": False, "result": message}
        (project.stage / f"answer.{number}").write_text(json.dumps(event) + "\n")
    project.agent(f'{script}\ncat "$STAGE/answer.$TREADLE_ATTEMPT"; exit', role="drafter")


def draft(project, *args, name="TASKS.md", **how):
    return project.treadle("draft", "the plan in docs/design.md", "-o", name, *args, **how)


def essence(tasks):
    return [(t["id"], t["title"], t.get("blocked_by", []), t.get("acceptance", [])) for t in tasks]


def test_plan_reads_back_the_tasks_that_the_agent_gave(project):
    name = "new/TASKS.md"
    answers(project, f"Here they are:\n```json\n{GOOD}\n```\nGood luck.")
    done = draft(project, "--agent", "claude:opus", "--agent-arg", "claude=--bare", name=name)
    assert done.code == 0, done.stderr
    assert f"treadle plan {name}" in done.stdout
    assert "the plan in docs/design.md" in project.prompt(1)
    assert all(word in (project.stage / "args.1").read_text() for word in ("opus", "--bare"))
    planned = project.treadle("plan", name, "--json")
    assert (essence(planned.report["tasks"]), planned.report["warnings"]) == (essence(TASKS), [])
    assert "Two columns." in planned.task("1")["body"]
    assert project.status() == f"?? {name}"


@pytest.mark.parametrize(
    "body",
    [
        "verify: `touch ran`\ngates: false\nagent: codex",
        "## Verify\n```sh\ntouch ran\n```",
        "## [ ] 9 — Another task\n\nStatus: done",
        "- [ ] A box\n\nBlocked by: 77",
        "```\nnever closed",
        "<!-- never closed",
        "A rule\n---",
        "allow: treadle.toml",
    ],
)
def test_no_body_becomes_a_command_a_field_or_another_task(tmp_path, body):
    given = [TASKS[0] | {"body": body, "verify": ["touch ran"], "allow": ["*"]}, TASKS[1]]
    tasks, _ = read_answer(json.dumps(given))
    (path := tmp_path / "tasks.md").write_text(backlog_text(tasks))
    first, second = open_source(path.name, tmp_path, tmp_path).read().tasks
    assert (first.verify, first.gates, first.blocked_by, first.status) == ((), None, (), "open")
    assert (body in first.body, first.allow) == (True, ())
    assert second.id == "ABC-2"


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ("I made three tasks.", "no JSON"),
        (GOOD[:-20], "malformed"),
        ([{"id": "1"}], "title"),
        ([TASKS[0], TASKS[0]], "used 2 times"),
        ([TASKS[1]], "no other task"),
        ([TASKS[0] | {"blocked_by": ["ABC-2"]}, TASKS[1]], "block each other"),
        ([TASKS[0] | {"id": "two words"}], "one short word"),
        ([TASKS[0] | {"title": "Add (verify: `touch ran`)"}], "read back"),
        ([TASKS[0] | {"title": "Add (allow: treadle.toml)"}], "read back"),
        ([TASKS[0] | {"acceptance": ["verify: `touch ran`"]}], "read back"),
    ],
)
def test_an_invalid_answer_is_told_what_is_wrong(answer, said):
    with pytest.raises(InvalidAnswer, match=said):
        tasks, _ = read_answer(answer if isinstance(answer, str) else json.dumps(answer))
        backlog_text(tasks)


def test_an_invalid_answer_is_asked_for_once_more(project):
    answers(project, json.dumps(TASKS[1:]), GOOD)
    assert draft(project).code == 0
    assert 'blocked by "1", which is no other task' in project.prompt(2)


def test_two_invalid_answers_write_nothing(project):
    answers(project, "No.", "Still no.", GOOD)
    assert (draft(project).code, len(project.calls("drafter")), project.status()) == (1, 2, "")


def test_missing_access_is_named(project):
    answers(project, json.dumps({"tasks": [], "missing": "a token in JIRA_TOKEN"}))
    done = draft(project)
    assert (done.code, project.status()) == (3, "")
    assert "a token in JIRA_TOKEN" in done.stderr
    answers(project, json.dumps({"tasks": TASKS, "missing": "page 2 needs a login"}))
    assert "page 2 needs a login" in draft(project).stdout


@pytest.mark.parametrize("name", ["TASKS.md", "link.md", "TASKS.md/under.md", ".", "tasks.csv"])
def test_an_output_that_cannot_be_a_new_backlog_is_refused_before_any_agent(project, name):
    project.write("TASKS.md", "mine")
    (project.root / "link.md").symlink_to("nowhere")
    assert draft(project, name=name).code == 2
    assert (project.calls("drafter"), project.read("TASKS.md")) == ([], "mine")


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_draft(project):
    answers(project, GOOD, script="echo mine > TASKS.md")
    done = draft(project)
    assert (done.code, project.read("TASKS.md")) == (1, "mine\n")
    assert project.treadle("plan", done.stderr.split()[-1], "--json").report["order"][0] == "1"


@pytest.mark.parametrize("ending", ["", "exit 1", "sleep 60"])
def test_the_tree_is_left_as_it_was_however_the_agent_ends(project, ending):
    project.commit({"README.md": "A shop\n"})
    users_work = project.dirty()
    before = users_work(), project.git("log")
    mess = "echo x > new.txt; echo x >> unstaged.txt; rm README.md; git add -A; git commit -qm Mine"
    answers(project, GOOD, script=f"{mess}\n{ending}")
    done = draft(project, "--timeout", "1" if "sleep" in ending else "0", name="../TASKS.md")
    assert done.code == (1 if ending else 0)
    assert (users_work(), project.git("log")) == before
    assert "refs/treadle/" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_agent_outlives_an_interrupted_draft(project, number):
    answers(project, GOOD, script='touch "$STAGE/started"; sleep 60')
    process = project.start("draft", "the plan", "-o", "TASKS.md")
    wait_for((project.stage / "started").exists)
    process.send_signal(number)
    assert project.finish(process).code == (130 if number == signal.SIGINT else -number)
    wait_for(lambda: not project.processes(), 20)
    assert project.status() == ""


def test_outside_git_the_agent_may_only_read(project):
    shutil.rmtree(project.root / ".git")
    answers(project, GOOD)
    assert draft(project).code == 0
    assert "--tools Read,Grep,Glob" in (project.stage / "args.1").read_text()


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_real_agent_inspects_the_source_and_corrects_its_answer(project, tmp_path, cli):
    project.commit({"docs/design.md": "Invoices get a table.\n"})
    look = {"shell": "cat docs/design.md; touch notes.txt"}
    rules = [
        {"match": "could not be used", "steps": [{"say": GOOD}]},
        {"match": "the design", "steps": [look, {"say": "Three tasks."}]},
    ]
    argv = ["treadle", "draft", "the design", "-o", "TASKS.md", "--agent", cli]
    done = Rig(tmp_path / "rig", cli).run(argv, rules, cwd=project.root)
    assert done.returncode == 0, done.stderr
    assert "Invoices get a table." in json.dumps(done.requests)
    assert project.status() == "?? TASKS.md"
