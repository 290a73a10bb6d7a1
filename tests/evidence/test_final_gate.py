"""The final gate runs once on a clean checkout, and names the first commit that breaks it."""

import pytest

from tests.support.project import wait_for

COUNTED = 'echo >> "$STAGE/final-runs"; '


def runs(project):
    return len((project.stage / "final-runs").read_text().splitlines())


def test_a_green_final_gate_runs_once_and_without_the_users_files(project):
    project.backlog("A", "B")
    project.write("mine.txt", "mine\n")
    gate = f"{COUNTED}[ -e 2.txt ] && [ ! -e mine.txt ] && touch litter"
    done = project.run("--final-gate", gate)
    assert (done.code, runs(project), project.status()) == (0, 1, "?? mine.txt")


@pytest.mark.parametrize("culprit", ["1", "3", "5"])
def test_a_red_final_gate_names_the_first_commit_that_breaks_it(project, culprit):
    project.backlog(*"ABCDE")
    for _ in range(2):  # The second run has no task left, and is not done either.
        done = project.run("--final-gate", f"! ls {culprit}.txt")
        assert (done.code, done.report["status"]) == (1, "incomplete")
        assert f"breaks it is {done.task(culprit)['commit'][:10]}" in done.report["reason"]
    assert len(project.subjects()) == 5


def test_a_final_gate_that_was_red_before_the_run_blames_no_task(project):
    project.backlog("A", "B")
    assert "before the run's first commit" in project.run("--final-gate", "false").report["reason"]


def test_without_commits_the_final_gate_sees_the_work(project):
    project.backlog("A")
    assert project.run("--no-commit", "--final-gate", "! ls 1.txt").code == 1


def test_a_run_that_stops_at_its_limit_has_the_final_gate_and_a_paused_one_has_not(project):
    project.backlog("A", "B", "C")
    assert project.run("--max-tasks", "1", "--final-gate", f"{COUNTED}false").code == 1
    before = runs(project)
    assert project.run("--budget", "0.01", "--final-gate", f"{COUNTED}false").code == 3
    assert runs(project) == before


@pytest.mark.parametrize("signal", ["terminate", "kill"])
def test_an_interrupted_final_gate_runs_again(project, signal):
    project.backlog("A")
    gate = f'{COUNTED}[ -e "$STAGE/began" ] || {{ touch "$STAGE/began"; sleep 60; }}'
    process = project.start_run("--final-gate", gate, until="began")
    getattr(process, signal)()
    assert project.finish(process).code != 0
    wait_for(lambda: not project.runs_program("sleep 60"))
    assert (project.run("--final-gate", gate).code, runs(project)) == (0, 2)
    assert (project.subjects(), project.status()) == (["A"], "")


def test_an_ignored_file_that_a_task_made_does_not_turn_the_final_gate_green(project):
    project.backlog("A", **{".gitignore": "data/\n"})
    project.agent("work; mkdir data; echo 19 > data/rate.json")
    assert project.run("--final-gate", "[ ! -e 1.txt ] || cat data/rate.json").code == 1


def test_a_final_gate_that_always_needed_an_ignored_file_is_given_it(project):
    project.backlog("A", **{".gitignore": "data/\n"})
    project.write("data/rate.json", "19\n")
    done = project.run("--final-gate", "cat data/rate.json")
    assert (done.code, "data/rate.json" in done.gaps) == (0, True)
