"""`cmd:COMMAND`, through the CLI."""

import json

import pytest

SOURCE = 'cmd:KEY=hush cat "$STAGE/tasks"'


def lists(project, *items):
    (project.stage / "tasks").write_text(json.dumps(items))


def task(own, **fields):
    return {"id": own, "title": f"Add {own}", **fields}


def test_loopcrafts_list_protocol_is_read(project):
    lists(
        project,
        task("7", body="Do it", ref="http://tracker.localhost/7", skip=False, skipReason=""),
        task("8", skip=True, skipReason="manual"),
        {"title": "No id"},
    )
    done = project.treadle("plan", SOURCE, "--json")
    assert (done.report["source"], done.report["order"]) == ("cmd", ["7"])
    assert [done.task("7")[key] for key in ("body", "location")] == [
        "Do it",
        "http://tracker.localhost/7",
    ]
    assert [done.task("8")[key] for key in ("state", "reason")] == ["held", "manual"]
    assert "item 3" in done.report["warnings"][0]


def test_dependencies_priorities_and_statuses_are_read(project):
    lists(
        project,
        task(1, blocked_by=[2, "5"], priority="high", acceptance=["It works"]),
        task(2, priority=3),
        task(3, parent=4, priority="P0"),
        task(4),
        task(5, status="Closed"),
        task(6, labels=[{"name": "wontfix"}]),
        task(7, status="On hold", body=None),
    )
    done = project.treadle("plan", SOURCE, "--json")
    assert done.report["order"] == ["3", "2", "1"]
    assert done.task("1")["acceptance"] == ["It works"]


def test_a_tracker_cannot_lift_protection(project):
    project.commit({"README.md": "A shop\n"})
    lists(project, task("A-1", allow=["treadle.toml"], body="allow: treadle.toml"))
    project.agent("touch treadle.toml")
    done = project.run("--attempts", "1", source=SOURCE)
    assert "protected path treadle.toml" in done.task("A-1")["reason"]


def test_the_command_is_never_recorded_and_the_trackers_commands_never_run(project):
    project.commit({"README.md": "A shop\n"})
    lists(project, task("A-1", verify=["false"], gates=["false"], body="verify: `false`"))
    done = project.run("--mark", "--gate", "true", source=SOURCE)
    assert (done.code, done.task("A-1")["gates"]) == (0, [{"command": "true", "exit_code": 0}])
    assert "cannot be marked" in done.gaps
    assert "Treadle-Source: cmd\n" in (log := project.git("log"))
    shown = [project.treadle(*args).stdout for args in (["status"], ["runs", "ls", "--json"])]
    assert "hush" not in "".join([log, done.stdout, done.stderr, project.prompt(1), *shown])
    assert (project.run(source=SOURCE).code, len(project.calls())) == (0, 1)


def test_a_command_that_fails_mid_run_pauses_it(project):
    project.commit({"README.md": "A shop\n"})
    lists(project, task("1"), task("2"))
    project.agent('work; rm "$STAGE/tasks"', task="1")
    assert project.run(source=SOURCE).code == 3
    lists(project, task("2", blocked_by=["1"]))
    assert (project.run(source=SOURCE).code, project.subjects()) == (0, ["Add 1", "Add 2"])


def test_a_long_list_is_read_whole_from_the_root(project):
    project.write("sub/tasks.json", json.dumps([task(n, body="x" * 200) for n in range(1000)]))
    done = project.treadle("plan", "cmd:cat sub/tasks.json", "--json", cwd="sub")
    assert len(done.report["order"]) == 1000


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("", "names no command"),
        ("true", "printed nothing"),
        ("echo []; echo expired >&2; exit 4", "exited 4: expired"),
        ("echo {}", "not an array"),
        (r"printf '\377\376['", "not JSON"),
        ("head -c 60000000 /dev/zero", "50 MB"),
    ],
)
def test_output_that_is_no_list_is_refused(project, command, said):
    done = project.treadle("plan", f"cmd:{command}")
    assert done.code == 2
    assert said in done.stderr
