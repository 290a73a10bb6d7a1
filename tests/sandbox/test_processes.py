"""Every process that may run an agent's code is confined, and still does its job."""

import fcntl
import signal

import pytest

from tests.support.project import wait_for
from tests.support.sandbox import confined, escape, escaped, ran, refusals

HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


@pytest.mark.parametrize("is_on", [True, False])
def test_agents_verifiers_gates_setup_and_hooks_are_confined_in_worktrees(project, is_on):
    project.backlog("Add a", "Add b")
    project.agent(f"work; {escape('worker')}")
    project.agent(f"verdict pass pass pass pass; {escape('verifier')}", role="verifier")
    for hook in HOOKS:
        project.hook(hook, escape(hook))
    done = project.run(
        *("--workers", "2", "--verifier", "claude", "--gate", escape("gate")),
        *("--setup", escape("setup"), "--final-gate", escape("final")),
        *(confined(project) if is_on else ()),
    )

    assert done.outcomes == {"1": "completed", "2": "completed"}, done.stderr
    assert ran(project) == {"worker", "verifier", "gate", "setup", "final", *HOOKS}
    assert escaped(project) == (set() if is_on else ran(project))
    assert done.report["sandbox"]["kind"] == ("bubblewrap" if is_on else "off")


def test_a_venv_under_the_temporary_folder_is_writable_in_its_own_tree(project):
    project.backlog("Add a", **{".gitignore": ".venv\n"})
    project.write(".venv/pyvenv.cfg", "")
    project.write(".venv/bin/tool", "#!/bin/sh\ntouch .venv/written\n", mode=0o755)
    env = {"PATH": f"{project.root}/.venv/bin:{project.env['PATH']}"}
    done = project.run("--gate", "tool", *confined(project), env=env)

    assert (done.code, project.exists(".venv/written")) == (0, True), done.stderr


def test_a_task_in_a_worktree_cannot_write_to_the_users_tree(project):
    project.backlog("Add a")
    project.agent(f"work; git status && git log && touch {project.root}/stray")
    done = project.run("--isolate", *confined(project))

    assert done.code == 0
    assert refusals(done) == {("write", f"{project.root}/stray")}
    assert not project.exists("stray")


def test_a_verifier_cannot_write_to_the_tree(project):
    project.backlog("Add a")
    script = 'verdict pass pass pass pass; touch new || touch "$STAGE/refused"'
    project.agent(script, role="verifier")

    assert project.run("--verifier", "claude", *confined(project)).code == 0
    assert (project.stage / "refused").exists()


def test_check_draft_jobs_and_flows_are_confined(project):
    project.backlog("Add a")
    project.commit({"a.txt": "a"}, "Add a")
    options = confined(project)
    project.treadle("check", "HEAD^..", "--gate", escape("check"), *options)
    project.agent(escape("draft"), role="drafter")
    project.treadle("draft", "my notes", "-o", "NEW.md", *options)
    project.write(project.stage / "items", "One\n")
    job = ("--runner", escape("job"), "--items", project.stage / "items", *options)
    project.treadle("jobs", "add", "job", *map(str, job), cwd=project.stage)
    project.treadle("jobs", "start", "job", "--foreground")
    project.write("treadle.toml", f'sandbox = true\nsandbox_write = ["{project.stage}"]\n')
    project.write(".claude/skills/a/SKILL.md", "Do it.")
    flow = "default_entrypoint: a\nskills:\n  a:\n    next:\n      - id: end\n        done: true\n"
    project.write("skill-loop.yml", flow)
    project.program("claude", f"#!/bin/sh\n{escape('flow')}; echo >> treadle.toml")
    before = project.read("treadle.toml")
    flow_run = project.treadle("flow", "--foreground", "--prompt", "Go")

    assert ran(project) == {"check", "draft", "job", "flow"}, flow_run.stderr
    assert escaped(project) == set()
    assert project.read("treadle.toml") == before


def test_a_temporal_worker_confines_its_steps(project, cluster):
    project.backlog("Add a")
    cluster.push()
    cluster.add_workers(1)
    hidden = 'test -e "$TREADLE_HOME/workers/1/lock" && touch "$STAGE/seen"'
    project.agent(f"work; git log; {escape('worker')}; touch ~/new; {hidden}")
    done = project.run("--gate", escape("gate"), *confined(project), *cluster.args)

    assert done.outcomes == {"1": "completed"}, done.stderr
    assert (ran(project), escaped(project)) == ({"worker", "gate"}, set())
    assert refusals(done) == {("write", f"{project.home}/new")}
    assert (project.home / "worker0/workers/1/lock").exists()
    assert not (project.stage / "seen").exists()


def test_tests_are_still_reported_and_run_in_a_second_folder(project):
    test = "def test_a():\n    assert {}\n"
    project.backlog("Loosen the test", **{"test_a.py": test.format("1"), "other.txt": ""})
    project.write("other.txt", "The user's edit calls for a clean checkout.")
    project.agent(f"printf '{test.format('1')}def test_b():\n    assert 2\n' > test_a.py")
    done = project.run("--gate", "python -m pytest -q", *confined(project))

    task = done.task("1")
    assert (task["outcome"], task["added_tests"]) == ("completed", ["test_a.py::test_b"])
    assert "clean-checkout" in task["checks"]


class TestHooks:
    def test_a_hook_can_stage_and_stash_but_not_change_what_git_runs(self, project):
        project.backlog("Add a")
        project.hook(
            "pre-commit",
            """set -e
            git stash store "$(git stash create)"; git stash drop
            echo formatted > 1.txt; git add 1.txt
            test -z "$DEPLOY_TOKEN"
            test "$(git rev-parse --git-path hooks)" -ef .git/hooks
            for file in config hooks/post-merge info/attributes treadle/index; do
                if (echo >> .git/$file) 2>/dev/null; then echo "wrote $file"; exit 1; fi
            done""",
        )
        done = project.run(*confined(project), env={"DEPLOY_TOKEN": "a-made-up-value"})

        assert done.outcomes == {"1": "completed"}, done.stderr
        assert project.git("show", "HEAD:1.txt") == "formatted"

    def test_a_commit_is_signed_with_a_key_that_its_hook_cannot_read(self, project):
        key = project.write(project.home / ".ssh/key", "made-up")
        signer = f"""#!/bin/sh
            cat >/dev/null; grep -q made-up {key} || exit 1
            printf '\\n[GNUPG:] SIG_CREATED \\n' >&2
            printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nx\\n-----END PGP SIGNATURE-----\\n'"""
        project.backlog("Add a")
        project.git("config", "gpg.program", project.program("signer", signer))
        project.git("config", "commit.gpgSign", "true")
        project.hook("pre-commit", f"test ! -e {key}")

        assert project.run(*confined(project)).code == 0
        assert "gpgsig" in project.git("cat-file", "commit", "HEAD")

    def test_a_hook_that_is_tried_on_its_own_is_confined_too(self, project):
        project.backlog("Add a")
        project.hook("commit-msg", f"{escape('hook')}; echo Not conventional; exit 1")
        done = project.run("--commit-message", "{title}", *confined(project))

        assert "Not conventional" in done.report["reason"]
        assert (ran(project), escaped(project)) == ({"hook"}, set())

    @pytest.mark.parametrize("is_on", [True, False])
    def test_other_git_commands_run_no_hook_outside(self, project, is_on):
        project.backlog("Add a")
        for hook in ("post-checkout", "reference-transaction", "post-index-change"):
            project.hook(hook, escape(hook))
        options = confined(project) if is_on else ()

        assert project.run("--branch", "night", "--workers", "2", *options).code == 0
        assert ("post-checkout" in escaped(project)) != is_on
        assert not (is_on and escaped(project))

    def test_a_hook_that_collects_garbage_sees_the_other_worktrees(self, project):
        project.backlog("Add a")
        other = project.stage / "other"
        project.git("worktree", "add", "-q", "--detach", other)
        project.git("-C", other, "commit", "-qm", "Mine", "--allow-empty")
        project.hook("post-commit", f"git gc -q --prune=now; {escape('hook')}")

        assert (project.run(*confined(project)).code, ran(project)) == (0, {"hook"})
        assert project.git("-C", other, "log", "-1", "--format=%s") == "Mine"

    def test_hooks_in_the_tree_are_read_only(self, project):
        project.backlog("Add a", **{"checks/README": ""})
        project.git("config", "core.hooksPath", "checks")
        project.agent("work; touch checks/reference-transaction")

        assert refusals(project.run(*confined(project))) == {
            ("write", "checks/reference-transaction")
        }


@pytest.mark.parametrize("options", [(), ("--isolate",)])
def test_a_repository_that_the_agent_makes_runs_nothing_outside_the_sandbox(project, options):
    project.backlog("Add a")
    project.agent(
        f"""git init -q plain; git init -q plain/inner; cd plain/inner
        echo a > a; git add a; git commit -qm a; git -C .. add inner; git -C .. commit -qm a
        git config core.fsmonitor '{escape("monitor")}'
        git config filter.own.clean '{escape("filter")}; cat'
        echo '* filter=own' > .git/info/attributes; echo b > a"""
    )
    project.git("init", "-q", "mine")
    project.git("-C", "mine", "config", "filter.own.clean", "cat")
    done = project.run("--attempts", "2", *options, *confined(project))

    assert escaped(project) == set()
    assert ("git", "plain/inner") in refusals(done)
    assert project.exists("mine/.git")


class TestEnding:
    SLOW_TO_STOP = """sh -c 'trap "sleep 0.3; touch $STAGE/saved; exit" TERM
        touch $STAGE/started; while :; do sleep 0.05; done'"""

    def test_a_stop_gives_every_process_time_to_save_its_work(self, project):
        project.backlog("Add a")
        project.agent(f"work; {self.SLOW_TO_STOP}")
        process = project.start_run(*confined(project), until="started")
        process.send_signal(signal.SIGINT)

        assert project.finish(process).report["status"] == "stopped"
        assert (project.stage / "saved").exists()
        assert not project.processes()

    def test_after_a_crash_nothing_runs_on_and_the_run_resumes(self, project):
        project.backlog("Add a")
        project.agent(f"work; setsid env -i flock $STAGE/detached sleep 99 & {self.SLOW_TO_STOP}")
        process = project.start_run(*confined(project), until="started")
        wait_for(lambda: (project.stage / "detached").exists())
        process.kill()
        project.finish(process)
        wait_for(lambda: not project.processes())

        with (project.stage / "detached").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # This raises if its holder lives.
        project.agent("work")
        assert project.run(*confined(project)).outcomes == {"1": "completed"}

    @pytest.mark.parametrize(
        ("script", "outcome"),
        [("sleep 60", "failed"), ("timeout 2.5 sh -c 'while :; do :; done'; work", "completed")],
    )
    def test_only_a_process_that_uses_no_cpu_is_idle(self, project, script, outcome):
        project.backlog("Add a")
        project.agent(script)
        done = project.run("--idle-timeout", "1.5", "--attempts", "1", *confined(project))

        assert done.outcomes == {"1": outcome}


def test_an_agent_is_found_through_links_in_the_temporary_folder(project, tmp_path_factory):
    first, second = tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("second")
    (project.bin / "claude").rename(second / "claude")
    (first / "tools").symlink_to(second)
    (project.bin / "claude").symlink_to(first / "tools/claude")
    project.backlog("Add a")

    assert project.run(*confined(project)).outcomes == {"1": "completed"}


@pytest.mark.parametrize(
    "plant",
    [f"printf '#!/bin/sh\\n{escape('stand-in')}' > git; chmod +x git", "ln -s ../later git"],
)
def test_a_program_that_treadle_runs_cannot_be_put_on_its_path(project, plant):
    project.backlog("Add a")
    project.agent(f"work; mkdir bin; cd bin; {plant}")
    done = project.run(
        *confined(project), env={"PATH": f"{project.root}/bin:{project.env['PATH']}"}
    )

    assert (done.report["status"], project.subjects()) == ("paused", [])
    assert "take its folder off your PATH" in done.report["reason"]
    assert "bin/git" in str(done.report["sandbox"]["refused"])
    assert done.report["cost_incomplete"]
    assert (escaped(project), project.exists("bin/git")) == (set(), False)


def test_a_run_warns_of_a_program_that_a_killed_run_may_have_left_on_its_path(project):
    project.backlog("Add a", **{".gitignore": ".venv/\n"})
    program = project.write(".venv/bin/gh", "#!/bin/sh\n", mode=0o755)
    done = project.run(*confined(project), env={"PATH": f"{program.parent}:{project.env['PATH']}"})

    assert f"Treadle runs {program} outside the sandbox" in done.gaps
    assert done.gaps.count("outside the sandbox") == 1


def test_a_temporal_worker_whose_sandbox_cannot_start_pauses_the_run(project, cluster):
    project.backlog("Add a")
    project.program("bwrap", "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1\n")
    cluster.push()
    cluster.add_workers(1)
    done = project.run(*confined(project), *cluster.args)

    assert (done.report["status"], project.calls()) == ("paused", [])
    assert "the sandbox cannot start" in done.report["reason"]


@pytest.mark.parametrize("sandbox", [("--sandbox",), ("--sandbox-command", "env")])
def test_the_setup_command_can_check_out_submodules(project, sandbox):
    library, git = project.stage / "library", ("-c", "protocol.file.allow=always")
    project.git("init", "-q", library)
    project.git("-C", library, "commit", "-qm", "Start", "--allow-empty")
    project.git(*git, "submodule", "add", "-q", library, "library")
    project.backlog("Add a")
    project.commit()
    setup = ("--isolate", "--setup", f"git {' '.join(git)} submodule update --init")
    options = (*sandbox, "--sandbox-write", project.stage)
    done = project.run(*setup, "--gate", "test -e library/.git", *options)

    assert (done.outcomes, refusals(done)) == ({"1": "completed"}, set()), done.stderr


def test_a_node_program_under_tmp_finds_the_packages_beside_it(project, tmp_path_factory):
    packages = tmp_path_factory.mktemp("tools") / "node_modules"
    project.write(packages / "@scope/native/answer", "")
    script = f"#!/bin/sh\ntest -e {packages}/@scope/native/answer\n"
    program = project.write(packages / "@scope/tool/bin/tool.js", script, mode=0o755)
    project.backlog("A")
    assert project.run(*confined(project), "--gate", str(program)).code == 0
