"""A sandbox is never off in silence, and what it refuses is explained."""

import json
import shlex
import tomllib

import pytest

from tests.support.sandbox import confined, ran, refusals, serving

NO_NAMESPACES = "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n"


def doctor(project):
    checks = json.loads(project.treadle("doctor", "--json").stdout)["checks"]
    return next(check for check in checks if check["name"] == "sandbox")


def test_a_run_whose_sandbox_cannot_start_is_refused_with_the_remedy(project):
    project.backlog("Add a")
    project.program("bwrap", NO_NAMESPACES)
    done = project.run("--sandbox")

    assert (done.code, project.calls()) == (2, [])
    assert "the sandbox cannot start: bwrap: No permissions" in done.stderr
    assert "user namespaces" in done.stderr and "--no-sandbox" in done.stderr


def test_a_missing_bubblewrap_is_named(project):
    project.backlog("Add a")
    path = ":".join(project.env["PATH"].split(":")[:2])
    done = project.run("--sandbox", env={"PATH": path})

    assert done.code == 2
    assert "apt install bubblewrap" in done.stderr


def test_a_sandbox_that_breaks_later_pauses_the_run_and_costs_no_attempt(project):
    project.backlog("Add a", "Add b")
    broken = project.write(project.stage / "broken", NO_NAMESPACES, mode=0o755)
    choose = f'[ -e "$STAGE/break" ] && exec {broken}; exec /usr/bin/bwrap "$@"'
    project.program("bwrap", f"#!/bin/sh\n{choose}\n")
    project.agent('work; touch "$STAGE/break"', task="1")
    done = project.run(*confined(project))

    assert done.report["status"] == "paused"
    assert "the sandbox cannot start" in done.report["reason"]
    (project.stage / "break").unlink()
    assert project.run("--attempts", "1", *confined(project)).outcomes["2"] == "completed"


def test_init_turns_it_on_where_it_works_and_doctor_tries_it(project):
    project.backlog("Add a")
    assert (doctor(project)["status"], doctor(project)["detail"]) == (
        "absent",
        "off, but it works here",
    )
    project.treadle("init", "-y")

    assert tomllib.loads(project.read("treadle.toml"))["sandbox"] is True
    assert doctor(project)["status"] == "ok"
    project.program("bwrap", NO_NAMESPACES)
    assert doctor(project)["status"] == "problem"


def test_init_leaves_it_off_where_it_does_not_work_and_says_why(project):
    project.program("bwrap", NO_NAMESPACES)
    done = project.treadle("init", "-y")

    assert "sandbox" not in tomllib.loads(project.read("treadle.toml"))
    assert "off, because the sandbox cannot start" in done.stdout


def test_an_existing_set_up_stays_as_it_is(project):
    project.backlog("Add a", **{"treadle.toml": "commit = true\n"})

    assert "sandbox = true" in project.treadle("init", "-y").stdout
    assert project.read("treadle.toml") == "commit = true\n"
    assert project.run().report["sandbox"] == {"kind": "off", "allowed_hosts": [], "refused": []}
    assert "sandbox off" in project.treadle("status").stdout
    assert "sandbox off" in project.treadle("status", "--markdown").stdout


def test_a_run_that_goes_on_without_it_says_so(project):
    project.backlog("Add a", "Add b")
    assert project.run("--max-tasks", "1", *confined(project)).code == 0
    assert "sandbox on ·" in project.treadle("status").stdout

    done = project.run()
    assert done.report["sandbox"]["kind"] == "mixed"
    assert "goes on without it" in done.stderr
    assert "only part of the work" in project.treadle("status", "--since", "HEAD~2").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--sandbox-write", "a"), "--sandbox-write has no effect without the sandbox"),
        (("--no-sandbox", "--allow-host", "a.invalid"), "--allow-host has no effect"),
        (("--sandbox", "--sandbox-write", "/no/such"), "/no/such, which does not exist"),
        (("--sandbox", "--sandbox-write", "/"), "names the whole machine"),
        (("--allow-host", "a:b"), "'a:b' is not a valid value"),
        (("--sandbox-command", "wrap.sh;"), "a command that can be followed by arguments"),
        (("--sandbox", "--sandbox-env", "A=1"), "the name of a variable without its value"),
    ],
)
def test_options_that_cannot_work_are_refused(project, options, message):
    project.backlog("Add a")
    done = project.run(*options)

    assert done.code == 2
    assert message in done.stderr


PYTHON = 'python -c "import sqlite3, sys; sys.tracebacklimit = 0; {}"'
CARGO_ERROR = r"failed to write `app.db`\n\nCaused by:\n  Read-only file system (os error 30)"
SQLITE = PYTHON.format("sqlite3.connect('app.db').execute('create table if not exists t(a)')")


@pytest.mark.parametrize(
    ("gate", "option"),
    [
        ("echo x >> 'my notes.txt'", "--sandbox-write 'my notes.txt'"),
        (PYTHON.format("open('data/new', 'w')"), "--sandbox-write data"),
        (SQLITE, "--sandbox-write app.db"),
        ("touch ~/tool/state", "--sandbox-write {home}/tool"),
        ("mv data moved && mv moved data", "--sandbox-write data"),
        (f"test -w app.db || {{ printf '{CARGO_ERROR}'; false; }}", "--sandbox-write app.db"),
        ("grep -q _auth ~/.npmrc || ! echo code E401", "--sandbox-read {home}/.npmrc"),
        ("cat ~/.aws/config", "--sandbox-read {home}/.aws/config"),
        ('test "$API_TOKEN"', "--sandbox-env API_TOKEN"),
        ("printenv API_TOKEN || ! echo Please set API_TOKEN", "--sandbox-env API_TOKEN"),
        ("git tag -f latest", "--sandbox-write .git"),
    ],
)
def test_a_gate_that_fails_because_of_it_passes_with_the_option_that_is_named(
    project, gate, option
):
    project.backlog("Add a", **{".gitignore": "my*\ndata/\n*.db\n"})
    for name in ("my notes.txt", "data/rows", "app.db"):
        project.write(name, "")
    for name in ("tool/settings", ".aws/config"):
        project.write(project.home / name, "")
    project.write(project.home / ".npmrc", "_authToken=made-up")
    env, option = {"API_TOKEN": "a-made-up-value"}, option.format(home=project.home)
    options = ("--gate", gate, *confined(project))

    refused = project.run(*options, env=env)
    assert refused.code == 2
    assert option in refused.stderr
    assert project.run(*options, *shlex.split(option), env=env).code == 0


def test_an_error_that_names_no_protected_path_still_points_to_the_option(project):
    project.backlog("Add a", **{".gitignore": ".env\n"})
    project.write(".env", "")
    done = project.run("--gate", "sed -i s/a/b/ .env", *confined(project))

    assert "allow it with --sandbox-write PATH" in done.stderr


def test_the_agent_and_the_report_hear_why_a_gate_failed(project):
    project.backlog("Add a")
    done = project.run("--gate", "test ! -e 1.txt || touch ~/new", *confined(project))

    assert refusals(done) == {("write", f"{project.home}/new")}
    assert f"--sandbox-write {project.home}/new" in done.gaps
    assert "You work in a sandbox" in project.prompt(1)
    assert "The sandbox refused a change" in project.prompt(2)


def test_ordinary_failures_are_not_blamed_on_it(project):
    project.backlog("Add a")
    project.agent("work; cat missing; echo EROFS: /var; echo A Read-only file system, or API_TOKEN")
    gate = "test ! -e 1.txt || { echo 'setenv(API_TOKEN)'; cat /no/such ~/absent; }"
    options = ("--gate", gate, "--attempts", "1", *confined(project))

    assert refusals(project.run(*options, env={"API_TOKEN": "a-made-up-value"})) == set()


def test_the_report_lists_the_hosts_that_were_refused(project):
    project.backlog("Add a")
    with serving("127.0.0.2") as listed, serving("127.0.0.3") as other:
        fetch = 'curl -sf http://{} > /dev/null && touch "$STAGE/ran.{}"'
        project.agent(f"work; {fetch.format(listed, 'listed')}; {fetch.format(other, 'other')}")
        done = project.run("--allow-host", listed, "--sandbox-write", project.stage)
        assert (done.code, ran(project)) == (0, {"listed"})
        assert refusals(done) == {("host", other)}
        assert f"--allow-host {other}" in done.gaps
        assert f"network limited to {listed}" in project.treadle("status").stdout

        project.commit({"TODO.md": "- [ ] **#2** Add b\n"})
        project.run(*confined(project))
        assert ran(project) == {"listed", "other"}


def test_what_it_cannot_cover_gets_a_warning(project):
    project.backlog("Add a")
    project.git("config", "filter.strip.clean", "sh scripts/strip.sh")
    project.git("config", "filter.lfs.clean", "git-lfs clean")
    done = project.run("--test-report", "/tmp/report.xml", *confined(project))

    assert 'the filter "strip" outside the sandbox' in done.gaps
    assert "lfs" not in done.gaps
    assert "cannot leave a test report at /tmp/report.xml" in done.gaps


def test_a_job_says_that_the_projects_setting_does_not_hold_for_it(project):
    project.commit({"treadle.toml": "sandbox = true\n", "items": "One\n"})
    project.treadle("jobs", "add", "job", "--runner", "true", "--items", "items")
    done = project.treadle("jobs", "start", "job", "--foreground")

    assert "a job does not read that file" in done.stdout + done.stderr
    assert "The sandbox was on." in project.treadle("check", "HEAD").stdout
