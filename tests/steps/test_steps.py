import pytest

from treadle.core import events
from treadle.core.model import Task
from treadle.core.policy import AgentChoice, Rubric
from treadle.core.records import GateResult, Verdict
from treadle.core.results import (
    Change,
    Committed,
    Findings,
    GateResults,
    Question,
    RubricChoice,
    Shelved,
)
from treadle.core.step_kinds import STEP_KINDS
from treadle.steps.perform import function_of
from treadle.steps.read_only import writes_undone


@pytest.mark.parametrize("kind", STEP_KINDS)
def test_every_kind_of_step_names_a_step_function(kind):
    assert function_of(STEP_KINDS[kind]).__annotations__["return"].__name__ == "Result"


def test_work_reports_the_files_that_changed(stepper):
    result = stepper("echo new > new.txt; rm old.txt").until("work")
    assert (result.signal, result.find(Change).changed_files) == ("ok", ("new.txt", "old.txt"))


def test_the_guard_puts_a_protected_file_back(stepper, project):
    result = stepper("echo new | tee old.txt new.txt", protect=("old.txt",)).until("guard")
    assert (result.signal, result.find(Change).changed_files) == ("reject", ("new.txt",))
    assert project.read("old.txt") == "old\n"


@pytest.mark.parametrize(
    ("options", "signal"),
    [({}, "reject"), ({"guard": "warn"}, "ok"), ({"verifier": AgentChoice("claude")}, "doubt")],
)
def test_an_empty_change_is_a_finding(stepper, options, signal):
    result = stepper("true", **options).until("guard" if signal == "reject" else "gate")
    assert result.signal == signal
    assert result.find(Findings).findings == ("The attempt changed nothing.",)
    assert any("changed nothing" in gap for gap in result.gaps) == (signal == "ok")


def test_the_guard_asks_for_a_rubric_and_takes_the_answer(stepper):
    rubrics = {name: Rubric(name, "Be good.", 1) for name in ("code", "docs")}
    globs = (("*.txt", "code"), ("new.*", "docs"))
    run = stepper(interactive=True, grading=True, rubrics=rubrics, rubric_globs=globs)
    assert run.until("guard").find(Question).choices == ("code", "docs", "all")
    run.record(events.Answered("1", "docs"))
    assert run.until("guard").find(RubricChoice).rubrics == ("docs",)


@pytest.mark.parametrize(
    ("runner", "reason"),
    [
        ("exit 1", "the runner exited with code 1"),
        ("echo boom >&2; exit 1", "the runner failed: boom"),
    ],
)
def test_the_reason_for_a_crash_names_the_runner_once(stepper, runner, reason):
    assert stepper(runner).until("work").reason == reason


def test_the_gates_stop_at_the_first_red_one(stepper):
    result = stepper(gates=("true", "echo no; exit 3", "false")).until("gate")
    assert (result.signal, result.detail) == ("reject", f"The whole output is in {result.log}\nno")
    assert [gate.exit_code for gate in result.find(GateResults).gates] == [0, 3]


def test_a_gate_that_edits_the_tasks_files_has_the_earlier_gates_run_again(stepper):
    result = stepper(gates=("grep -q new new.txt", "echo bad > new.txt")).until("gate")
    assert (result.signal, result.reason) == ("reject", "the gate `grep -q new new.txt` exited 1")


def test_a_red_gate_that_passes_when_it_runs_again_leaves_no_gap(stepper):
    lint = "grep -q tidy new.txt"
    run = stepper(gates=(lint, "echo tidy > new.txt"), allow_red=True)
    run.state.red_gates.add(lint)
    result = run.until("gate")
    assert [gate.exit_code for gate in result.find(GateResults).gates] == [0, 0]
    assert result.gaps == ()


def test_a_gates_stray_file_is_not_part_of_the_change(stepper, project):
    result = stepper(gates=("touch stray",)).until("gate")
    assert (result.find(Change).changed_files, project.exists("stray")) == (("new.txt",), False)


def test_a_secret_is_masked_in_the_output_but_not_in_the_command_that_identifies_a_gate(stepper):
    gate = "echo sk-test-4f9Qz7Lm2Xc8Vb1Nn6Kp3Rt5; false"
    result = stepper(gates=(gate,)).until("gate")
    assert result.detail.splitlines()[1:] == ["[API_KEY]"]
    assert result.find(GateResults).gates == (GateResult(gate, 1),)


def test_the_commit_has_the_change_and_names_the_task(stepper, project):
    commit = stepper().until("commit").find(Committed).commit
    assert (commit, project.files_in()) == (project.git("rev-parse", "HEAD"), ["new.txt"])
    assert f"Treadle-Task: {Task('1', 'Add it').key}" in project.git("log", "-1")


@pytest.mark.parametrize("may_veto", [True, False])
def test_a_task_forbids_its_commit_only_where_the_policy_lets_it(stepper, project, may_veto):
    task = Task("1", "Add it", "Do not commit.")
    stepper(task=task, task_may_veto_commit=may_veto).until("commit")
    assert project.subjects() == ([] if may_veto else ["Add it"])


def test_a_failed_tasks_work_moves_to_a_shelf(stepper, project):
    shelf = stepper(gates=("false",), attempts=1).until("shelve").find(Shelved).shelf
    assert (project.git("show", f"{shelf}:new.txt"), project.status()) == ("new", "")


@pytest.mark.parametrize(("answer", "signal"), [("retry", "again"), ("stop", "ok"), ("", "ok")])
def test_a_person_decides_on_a_task_that_has_used_its_attempts(stepper, answer, signal):
    run = stepper(gates=("false",), attempts=1, interactive=True)
    assert run.until("escalate").find(Question).choices == ("retry", "stop")
    run.record(events.Answered("1", answer))
    assert run.until("escalate").signal == signal


def test_a_failed_gate_cannot_be_accepted(stepper):
    run = stepper(gates=("false",), attempts=1, interactive=True)
    run.until("escalate")
    run.record(events.Answered("1", "accept"))
    run.until("shelve")
    assert run.state.records["1"].outcome == "failed"


def test_a_parked_task_gets_its_work_back(stepper, project):
    run = stepper()
    run.until("work")
    run.record(events.Stopping("stopped", 130))
    run.until("park")
    assert project.status() == ""
    run.record(events.Opened(run.state.policy, run.state.flow, "tasks"))
    run.record(events.Listed())
    run.record(events.Picked("1"))
    run.until("prepare")
    assert (project.read("new.txt"), run.state.active_tasks["1"].step) == ("new\n", "guard")


def test_writes_are_undone_and_shelved_even_if_the_block_fails(stepper, project):
    workspace = stepper().services.workspace
    base = workspace.snapshots.record_baseline()
    undoing = writes_undone(workspace.snapshots, workspace.shelves, base, "run/reader")
    with pytest.raises(RuntimeError), undoing as undone:
        project.write("old.txt", "changed\n")
        raise RuntimeError
    assert (undone.paths, project.read("old.txt")) == (["old.txt"], "old\n")
    assert project.git("show", f"{undone.shelf}:old.txt") == "changed"


def test_a_step_that_fails_still_reports_the_shelf_that_it_made(stepper, monkeypatch):
    def broken(context):
        raise OSError("the disk is full")

    monkeypatch.setattr("treadle.steps.guard.capture", broken)
    result = stepper("echo new > old.txt", protect=("old.txt",)).until("guard")
    assert (result.signal, "refs/treadle/run/1/" in result.notes[0]) == ("pause", True)


def test_accepting_failed_work_takes_it_as_the_person_has_left_it(stepper, project):
    run = stepper(gates=("grep -q mended new.txt",), attempts=1, interactive=True)
    run.until("escalate")
    run.state.records["1"].verdict = Verdict(0, 1)
    project.write("new.txt", "mended\n")
    run.record(events.Answered("1", "accept"))
    result = run.until("escalate")
    assert project.git("show", f"{result.find(Change).tree}:new.txt") == "mended"
    assert "your edits to new.txt" in result.gaps[-1]


def test_edits_from_an_earlier_accept_are_still_reported(stepper, project):
    run = stepper(gates=("grep -q mended new.txt",), attempts=1, interactive=True)
    run.until("escalate")
    run.state.records["1"].verdict = Verdict(0, 1)
    for name in ("old.txt", "new.txt"):
        project.write(name, "mended\n")
        run.record(events.Answered("1", "accept"))
        result = run.until("escalate")
        if name == "old.txt":
            assert run.until("escalate").signal == "ask"
    assert "your edits to new.txt, old.txt" in result.gaps[-1]
