"""These tests cover the landing queue with real worktrees, in this process and on Temporal.

Task N writes N.txt, so a tree is named by its tasks, as in "124".
"""

import signal

import pytest

from tests.support import crashing
from tests.support.project import Project, wait_for
from tests.support.sampling import THOROUGH

WORKERS = 4
parallel_engines = pytest.mark.parametrize("run", ["worktrees", "temporal"], indirect=True)
GATE = """#!/bin/sh
await() { until [ -e "$STAGE/$1" ]; do sleep 0.02; done; }
name=$(ls | grep txt | tr -d '.tx\\n')
tree=$(export GIT_INDEX_FILE="$STAGE/index.$$"; git add -A; git write-tree)
echo "$tree ${name:-0}" >> "$STAGE/gated"
touch "$STAGE/gate.$name"
"""
STAMP = "#!/bin/sh\necho $$ >> 7.txt; git add 7.txt\n"
# All four start from the same commit. Task 1 lands, and the others join the queue in their order.
IN_ORDER = """
if [ $TREADLE_ATTEMPT != 1 ]; then mv $TREADLE_TASK_ID.txt $TREADLE_TASK_ID.mended
elif [ ! -e "$STAGE/resumed" ]; then
    meet 1 2 3 4; work
    [ -d "$STAGE/remote.git" ] && repo=$STAGE/remote.git || repo=.
    case $TREADLE_TASK_ID in
    2) until git -C "$repo" cat-file -e main:1.txt; do sleep 0.05; done;;
    3) await gate.12;;
    4) await gate.123;;
    esac
fi
"""


def queue_of_three(project, gate_cases):
    """Return the options of a run in which tasks 2, 3 and 4 are in the queue together."""
    project.backlog(*"ABCD")
    project.agent(IN_ORDER)
    project.program("gate", f"{GATE}case $name in {gate_cases} esac\n")
    return "--gate", "gate", "--attempts", "1"


def gated(project):
    """Return the id and the name of each tree on which a gate has started."""
    return [line.split() for line in (project.stage / "gated").read_text().splitlines()]


def assert_landed_as_gated(project):
    landed = project.git("log", "--format=%T", "HEAD").split()
    assert set(landed) <= {tree for tree, _ in gated(project)}


def attempts(done):
    return [done.task(name)["attempts"] for name in "1234"]


@parallel_engines
def test_waiting_tasks_are_gated_at_once_and_each_tree_once(project, run):
    done = run(*queue_of_three(project, "12|123) await gate.1234;;"), "--mark")
    assert (done.code, project.subjects(), attempts(done)) == (0, list("ABCD"), [1, 1, 1, 1])
    names = sorted(name for _, name in gated(project))
    assert names == ["0", "1", "12", "123", "1234", "2", "3", "4"]
    assert_landed_as_gated(project)
    assert (project.read("TODO.md").count("[x]"), done.report["gaps"]) == (4, [])


@parallel_engines
def test_those_behind_a_failing_task_are_gated_again_without_it(project, run):
    # The gate of 1234 never ends by itself, and task 2 lands only once task 4 has gone on.
    cases = "12) await gate.124;; 123) await gate.1234; echo CLASH; false;; 1234) await never;;"
    done = run(*queue_of_three(project, cases))
    assert (done.code, project.subjects(), attempts(done)) == (0, list("ABDC"), [1, 1, 2, 1])
    told = project.prompts("worker")[4]
    assert '("B", "A"), though it passed alone' in told
    assert "\nCLASH" in told
    assert_landed_as_gated(project)
    assert (done.report["gaps"], project.git("for-each-ref", "refs/treadle")) == ([], "")


@parallel_engines
def test_a_failure_does_not_count_if_a_task_ahead_drops_out(project, run):
    cases = "12) await gate.124; false;; 123|1234) await gate.1234; false;;"
    done = run(*queue_of_three(project, cases))
    assert (done.code, project.subjects(), attempts(done)) == (0, list("ACDB"), [1, 2, 1, 1])
    assert done.task("3")["gates"] == [{"command": "gate", "exit_code": 0}]
    assert_landed_as_gated(project)


@pytest.mark.skipif(not THOROUGH, reason="Temporal takes 10 seconds to miss a worker.")
def test_a_worker_that_dies_while_its_gate_is_cancelled_does_not_stop_the_run(project, cluster):
    hang = 'echo $WORKER > "$STAGE/who"; await never'
    args = queue_of_three(project, f"12) await gate.124;; 123) await fail; false;; 1234) {hang};;")
    cluster.push()
    cluster.add_workers(4)
    running = project.start_run(*cluster.args, "--workers", "4", *args, until="who")
    cluster.workers[int(wait_for((project.stage / "who").read_text))].kill()
    (project.stage / "fail").touch()
    done = project.finish(running)
    assert (done.code, cluster.subjects(), attempts(done)) == (0, list("ABDC"), [1, 1, 2, 1])


def test_a_commit_of_the_users_has_the_whole_queue_gated_again(project):
    args = queue_of_three(project, "12|123|1234) await go;;")
    running = project.start_run("--workers", "4", *args, until="gate.1234")
    project.commit({"9.txt": "mine\n"}, "Mine")
    (project.stage / "go").touch()
    done = project.finish(running)
    assert (project.subjects(), attempts(done)) == (["A", "Mine", *"BCD"], [1, 1, 1, 1])
    assert {"129", "1239", "12349"} <= {name for _, name in gated(project)}


def test_a_conflict_with_a_task_that_drops_out_never_reaches_the_agent(project):
    args = queue_of_three(project, "12) await gate.124; false;;")
    project.agent(f"{IN_ORDER}\necho two > same; [ $TREADLE_ATTEMPT = 1 ] || rm same", task="2")
    project.agent(f"{IN_ORDER}\necho three > same", task="3")
    project.agent("meet 1 2 3 4; work; await gate.3; sleep 1", task="4")
    done = project.run("--workers", "4", *args)
    assert (done.code, attempts(done), project.read("same")) == (0, [1, 2, 1, 1], "three\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_queue_keeps_each_tasks_own_work(project, number):
    args = ("--workers", "4", *queue_of_three(project, "12|123|1234) await resumed;;"))
    running = project.start_run(*args, until="gate.1234")
    running.send_signal(number)
    project.finish(running)
    wait_for(lambda: not project.processes())
    (project.stage / "resumed").touch()
    done = project.run(*args)
    assert (done.code, sorted(project.subjects()), len(project.calls())) == (0, list("ABCD"), 4)
    shelves = project.git("for-each-ref", "--format=%(refname)", "refs/treadle").split()
    assert [project.files_in(shelf) for shelf in shelves] == [["2.txt"], ["3.txt"], ["4.txt"]]
    assert [project.files_in(done.task(name)["commit"]) for name in "234"] == [
        [f"{name}.txt"] for name in "234"
    ]
    assert_landed_as_gated(project)


def test_a_failure_that_never_counted_is_not_reported_after_a_stop(project):
    args = queue_of_three(project, "12|124) await never;; 123) await gate.1234; false;;")
    running = project.start_run("--workers", "4", *args, until="gate.124")
    running.send_signal(signal.SIGINT)
    task = project.finish(running).task("3")
    assert (task["outcome"], task["gates"]) == ("pending", [{"command": "gate", "exit_code": 0}])


@pytest.mark.parametrize("shard", range(3))
def test_a_crash_anywhere_in_a_full_queue_lands_every_task_once_and_gated(tmp_path, shard):
    stride, kills = 1 if THOROUGH else 17, 0
    for at in range(1 + stride * shard, 1000, 3 * stride):
        project = Project(tmp_path / str(at))
        cases = '12|123) [ -e "$STAGE/resumed" ] || await gate.1234;;'
        args = ("--workers", "4", "--mark", *queue_of_three(project, cases))
        env = {"CRASH_AT": str(at), "CRASH_COUNT": str(project.stage / "points")}
        env["CRASH_AFTER"] = str(project.stage / "gate.1234")
        killed = project.run(*args, env=env, script=crashing.__file__)
        (project.stage / "resumed").touch()
        done = project.run(*args)
        assert (done.code, sorted(project.subjects())) == (0, list("ABCD")), (at, done.stderr)
        assert (len(project.calls()), project.status()) == (4, ""), at
        assert project.read("TODO.md").count("[x]") == 4, at
        assert_landed_as_gated(project)
        if killed.code == 0:
            break
        kills += 1
    assert kills >= 2


@parallel_engines
def test_gates_that_share_something_run_one_at_a_time(project, run):
    project.backlog(*"ABCD")
    project.agent("meet 1 2 3 4; work")
    gate = 'mkdir "$STAGE/port" && sleep 0.1 && rmdir "$STAGE/port"'
    done = run("--gate", gate, "--parallel-gates", "1", "--attempts", "1")
    assert (done.code, attempts(done)) == (0, [1, 1, 1, 1])


def test_each_worktree_has_a_number_of_its_own_and_the_users_tree_has_1(project):
    project.backlog(*"ABC")
    project.agent('meet 1 2 3; echo $TREADLE_WORKER > "$TREADLE_TASK_ID.txt"')
    setup = "echo $TREADLE_WORKER > number"
    gate = '[ "$TREADLE_WORKER" = "$(cat number || echo 1)" ]'
    assert project.run("--workers", "3", "--setup", setup, "--gate", gate).code == 0
    assert sorted(project.read(f"{name}.txt") for name in "123") == ["1\n", "2\n", "3\n"]
    assert project.treadle("check", "HEAD~1..", "--gate", gate).code == 0


@parallel_engines
def test_what_a_commit_hook_adds_is_gated_before_it_lands(project, run):
    project.backlog("A", "B (depends on 1)")
    hook = project.write(project.home / "hooks/pre-commit", STAMP, mode=0o755)
    project.git("config", "--global", "core.hooksPath", hook.parent)
    project.program("gate", f"{GATE}[ $(cat 7.txt | wc -l) -le 1 ]\n")
    done = run("--gate", "gate", "--attempts", "1", "--mark")
    assert done.outcomes == {"1": "completed", "2": "failed"}
    assert project.files_in() == ["1.txt", "7.txt", "TODO.md"]
    assert_landed_as_gated(project)


def test_a_hooks_change_is_gated_again_after_the_user_has_committed(project):
    project.backlog("A")
    project.hook("pre-commit", f'[ -z "$TREADLE_RUN_ID" ] || {{ {STAMP.splitlines()[1]}; }}')
    project.program("gate", f"{GATE}[ x$name != x17 ] || await go\n")
    running = project.start_run("--isolate", "--gate", "gate", until="gate.17")
    project.git("commit", "-q", "--allow-empty", "-m", "Mine")
    (project.stage / "go").touch()
    assert (project.finish(running).code, project.subjects()) == (0, ["Mine", "A"])
    assert_landed_as_gated(project)


@pytest.mark.parametrize("edits_at_first", [True, False])
def test_the_gates_see_the_mark_that_lands_whatever_the_user_edits(project, edits_at_first):
    project.backlog("A")
    texts = [project.read("TODO.md"), project.read("TODO.md") + "\nMore to come.\n"]
    project.write("TODO.md", texts[edits_at_first])
    project.program("gate", f"{GATE}[ x$name != x1 ] || await go\n")
    running = project.start_run("--isolate", "--mark", "--gate", "gate", until="gate.1")
    project.write("TODO.md", texts[not edits_at_first])
    (project.stage / "go").touch()
    assert project.finish(running).code == 0
    assert ("TODO.md" in project.files_in(), "[x]" in project.read("TODO.md")) == (
        edits_at_first,
        True,
    )
    assert_landed_as_gated(project)


@pytest.mark.parametrize(
    ("source", "files"),
    [
        ("issues", {"issues/1-a.md": "# A\n", "issues/done/0-b.md": "# B\n"}),
        ("tasks.csv", {"tasks.csv": "id,title\n1,A\n"}),
    ],
)
def test_a_mark_that_moves_a_file_or_adds_a_column_disturbs_nothing(project, source, files):
    project.commit(files)
    project.program("gate", f"{GATE}git ls-files -z | xargs -0 cat\n")
    done = project.run("--isolate", "--mark", "--gate", "gate", source=source)
    assert (done.code, done.report["gaps"], project.status()) == (0, [], "")
    assert_landed_as_gated(project)


@parallel_engines
def test_a_task_that_drops_out_leaves_nothing_in_the_worktrees_behind_it(project, run):
    # Task 2 drops the rule for what the set-up made, and its build output would fail a gate.
    cases = "12) await gate.1234; false;; 123|1234) await never;; *) ls deps/lib && ! ls dist/2;;"
    args = queue_of_three(project, cases)
    project.commit({".gitignore": "deps/\ndist/\n"}, "Ignore")
    build = "mkdir -p dist; [ x$name = x2 -o x$name = x12 -o ! -e 2.txt ] || touch dist/2\n"
    gate = project.bin / "gate"
    gate.write_text(gate.read_text().replace('touch "$STAGE/gate', f'{build}touch "$STAGE/gate'))
    rules = "[ $TREADLE_ATTEMPT = 1 ] && echo dist/ > .gitignore || git checkout -q .gitignore"
    project.agent(f"{IN_ORDER}\n{rules}", task="2")
    done = run(*args, "--setup", "mkdir deps; touch deps/lib")
    assert (done.code, attempts(done)) == (0, [1, 2, 1, 1])


@parallel_engines
def test_a_task_can_add_to_a_folder_that_a_landed_task_has_stopped_ignoring(project, run):
    project.backlog("A", "B", **{".gitignore": "gen/\n", "same": "0\n"})
    project.agent("meet 1 2; : > .gitignore; echo 1 > same", task="1")
    landed = 'git -C "$(ls -d "$STAGE/remote.git" || echo .)" log main | grep -qx "    A"'
    first = f"meet 1 2; until {landed}; do sleep 0.05; done"
    retry = "mkdir -p gen; touch gen/new.py"
    project.agent(
        f"if [ $TREADLE_ATTEMPT = 1 ]; then {first}; else {retry}; fi; echo 2 > same", "2"
    )
    assert run("--setup", "mkdir gen; touch gen/old.bin").code == 0
    assert project.files_in() == ["gen/new.py", "same"]


def test_a_task_behind_one_that_writes_failing_tests_is_not_blamed_for_them(project):
    project.backlog("A", "Write failing tests for b", "C", "D")
    project.agent(IN_ORDER)
    project.agent(f"{IN_ORDER}\nmkdir tests; mv 2.txt tests", task="2")
    gate = GATE.replace("ls |", "ls . tests |").replace("grep txt", "grep txt | sort")
    project.program("gate", f"{gate}[ x$name != x12 ] || await gate.1234\n[ ! -e tests ]\n")
    done = project.run("--workers", "4", "--gate", "gate", "--attempts", "1")
    assert (len(project.subjects()), attempts(done)) == (4, [1, 1, 1, 1])


def test_a_gate_that_a_task_ahead_has_made_green_must_stay_green(project):
    # The gate is red from the start. Task 2 mends it, and task 3 breaks it in another way.
    args = queue_of_three(project, "12) await gate.1234;; 2|124) ;; *) false;;")
    done = project.run("--workers", "4", "--allow-red", *args)
    assert (done.code, project.exists("3.txt"), attempts(done)) == (0, False, [1, 1, 2, 1])
    assert "has passed on the branch, but fails with this change" in project.prompts("worker")[4]


def test_a_gate_that_turns_green_without_a_commit_earns_only_one_extra_attempt(project):
    project.backlog("Start the database", "B")
    project.agent('meet 1 2; touch "$STAGE/database"', task="1")
    waits = f"until (cd {project.root}; treadle status) | grep -q '1 completed'; do :; done"
    project.agent(f"meet 1 2; {waits}; work; [ $TREADLE_ATTEMPT -lt 4 ] || rm 2.txt", task="2")
    gate = '[ -e "$STAGE/database" ] && [ ! -e 2.txt ]'
    options = ("--workers", "2", "--allow-red", "--guard", "warn", "--attempts", "1")
    done = project.run(*options, "--gate", gate)
    assert (done.outcomes, done.task("2")["attempts"]) == ({"1": "completed", "2": "failed"}, 2)


def test_a_task_is_blocked_if_a_gate_keeps_undoing_what_a_hook_changes(project):
    project.backlog("A")
    project.hook("pre-commit", "echo hook > 1.txt; git add 1.txt")
    done = project.run("--isolate", "--gate", "[ ! -e 1.txt ] || echo gate > 1.txt")
    assert (done.outcomes, project.subjects()) == ({"1": "blocked"}, [])
    assert "If a gate changes it back" in done.task("1")["reason"]
