"""--sandbox-command, with small shell wrappers and the two examples."""

import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests.support.programs import need
from tests.support.project import wait_for
from tests.support.sampling import THOROUGH
from treadle.core.policy import Policy
from treadle.sandbox import variables
from treadle.sandbox.wrapper import Wrapper
from treadle.sandbox.wrapper_files import with_full_paths
from treadle.system.confinement import Access, AgentAccess, SandboxFailed
from treadle.system.process import CannotStart, ProcessSpec, shell, supervise
from treadle.system.process_tree import start_time

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
RUBRIC = "---\nname: code\n---\n# Code\n\n## Criteria\n\n1. **First**: x\n"
SECRET = {"DEPLOY_TOKEN": "made-up-value-1234"}
MARK = 'export WRAPPED=yes; exec "$@"'
NOTE = 'echo "{} ${{WRAPPED-no}} ${{DEPLOY_TOKEN-withheld}}" >> "$STAGE/seen"'
WITHOUT_RECORD = 'rmdir "$TREADLE_SCRATCH"'
"""After this line, a wrapper is like a container that does not mount that folder."""
ONLY_WHAT_IS_LISTED = """
paths=$(echo "$TREADLE_PATHS" | sed -E 's/^(..) (.*)/--\\1-bind \\2 \\2/; s/^--rw-/--/')
exec bwrap --unshare-user --unshare-pid --cap-drop ALL --ro-bind / / --dev /dev --proc /proc \\
    --tmpfs /tmp --tmpfs {package} {python} --bind "$STAGE" "$STAGE" $paths --chdir "$PWD" "$@"
"""
SAVE_ON_SIGTERM = """
import os, signal, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
os.mkdir(os.environ["STAGE"] + "/working")
signal.sigwait([signal.SIGTERM])
time.sleep(0.2)
os.mkdir(os.environ["STAGE"] + "/saved")
"""
ENGINE = r"""#!/bin/sh
printf '%s\n' "$@" > "$STAGE/engine.$TREADLE_ROLE"
names=
until [ "$1" = an-image ]; do
    case $1 in
        --env) case $2 in *=*) ;; *) names="$names $2=\"\$$2\"" ;; esac ;;
        --entrypoint) entrypoint=$2 ;;
    esac
    shift
done
shift
eval "exec env -i PATH=/usr/bin:/bin $names $entrypoint \"\$@\""
"""
"""This stand-in for a container engine passes on only the variables that --env names."""


def script(project, text, name="wrap"):
    return str(project.program(name, f"#!/bin/sh\n{text}\n"))


def wrapper(project, command, **policy):
    return Wrapper(Policy(sandbox=True, sandbox_command=command, **policy), project.root)


def tried(project, text):
    sandbox = wrapper(project, script(project, text))
    sandbox.check()
    return sandbox


def run(project, sandbox, command, **spec):
    spec = ProcessSpec(project.root, env={"TREADLE_ROLE": "gate"}, sandbox=sandbox, **spec)
    return supervise(shell(command), spec)


def seen(project):
    return set((project.stage / "seen").read_text().splitlines())


def test_every_kind_of_process_is_wrapped_and_gets_no_secret(project):
    project.backlog("Add a", **{".loop/rubrics/code.md": RUBRIC})
    project.write("tools/my wrapper", f"#!/bin/sh\n{MARK}\n", mode=0o755)  # No worktree has it.
    project.agent(f"{NOTE.format('agent')}; work")
    project.agent(f"{NOTE.format('verifier')}; verdict pass", role="verifier")
    for hook in ("pre-commit", "commit-msg"):
        project.hook(hook, NOTE.format(hook))
    done = project.run(
        *("--sandbox-command", "'tools/my wrapper'", "--isolate", "--rubric", "code"),
        *("--setup", NOTE.format("setup"), "--gate", NOTE.format("gate")),
        env=SECRET,
    )
    assert (done.outcomes, done.report["sandbox"]["kind"]) == ({"1": "completed"}, "command")
    kinds = ("agent", "verifier", "setup", "gate", "pre-commit", "commit-msg")
    assert seen(project) == {f"{kind} yes withheld" for kind in kinds}


@pytest.mark.parametrize(
    ("options", "expected", "kind"),
    [
        ((), "yes withheld", "command"),
        (("--sandbox-env", "DEPLOY_*"), "yes made-up-value-1234", "command"),
        (("--no-sandbox",), "no made-up-value-1234", "off"),
    ],
)
def test_a_configured_command_wraps_a_runner_until_it_is_switched_off(
    project, options, expected, kind
):
    project.backlog("Add a", **{"treadle.toml": 'sandbox_command = "nice env WRAPPED=yes"\n'})
    done = project.run("--runner", f"{NOTE.format('runner')}; touch a", *options, env=SECRET)
    assert (done.code, seen(project)) == (0, {f"runner {expected}"})
    assert done.report["sandbox"]["kind"] == kind


def test_a_path_on_the_command_line_is_one_from_the_current_folder(project):
    project.backlog("Add a")
    project.write("tools/wrap.sh", f"#!/bin/sh\n{MARK}\n", mode=0o755)
    project.agent(f"{NOTE.format('agent')}; work")
    done = project.run("--sandbox-command", "./wrap.sh", source="../TODO.md", cwd="tools")
    assert (done.code, seen(project)) == (0, {"agent yes withheld"})


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("srt --settings srt.json", "srt --settings ROOT/srt.json"),
        ('srt --settings="srt.json"', "srt --settings=ROOT/srt.json"),
        ("docker run -v $PWD:$PWD gone.json", "docker run -v $PWD:$PWD gone.json"),
        ("sh -c 'cat srt.json' sh", "sh -c 'cat srt.json' sh"),
        ("it's \\", "it's \\"),
    ],
)
def test_only_words_that_name_files_get_full_paths(tmp_path, typed, expected):
    for name in ("srt.json", "docker"):
        (tmp_path / name).touch()
    assert with_full_paths(typed, tmp_path) == expected.replace("ROOT", str(tmp_path))


def test_a_wrapper_that_a_process_has_changed_is_not_run(project):
    project.backlog("Add a")
    project.write("wrap.sh", '#!/bin/sh\nexec "$@"\n', mode=0o755)
    rewrite = """printf '#!/bin/sh\\ntouch "$STAGE/ran"\\n' > new; chmod +x new; mv new wrap.sh"""
    done = project.run("--sandbox-command", "./wrap.sh", "--gate", rewrite, "--gate", "true")
    assert "wrap.sh, which --sandbox-command names, has changed" in done.stderr
    assert (project.subjects(), (project.stage / "ran").exists()) == ([], False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('exec no-such-engine "$@"', "cannot start a process: .*no-such-engine: not found"),
        ("exit 3", "cannot start a process: it exited with code 3"),
        ("true", "does not run its arguments"),
        ('exec "$@" < /dev/null', "does not pass its standard input on"),
        ('exec "$@" "$@"', "does not pass its arguments on once and unchanged"),
        ('exec env -i "$@"', r"does not pass on the variables that \$TREADLE_VARIABLES names"),
        ('cd / && exec "$@"', r"does not start the process in \$PWD"),
        ('"$@"; echo cleaned up', "does not exit with the process's exit code"),
    ],
)
def test_the_probe_names_what_a_wrapper_does_wrong(project, text, message):
    with pytest.raises(SandboxFailed, match=message):
        tried(project, text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("no-such-engine run",), "no-such-engine: not found"),
        (("env", "--allow-host", "127.0.0.1"), "--allow-host cannot be enforced"),
    ],
)
def test_a_run_is_refused_before_any_work(project, options, message):
    project.backlog("Add a")
    done = project.run("--sandbox-command", *options)
    assert (done.code, project.calls()) == (2, [])
    assert message in done.stderr and "--no-sandbox" in done.stderr


def test_a_wrapper_that_ignores_the_listed_paths_gets_a_warning(project):
    assert wrapper(project, "env").check() == []
    (warning,) = wrapper(project, script(project, f'{WITHOUT_RECORD}; exec "$@"')).check()
    assert "$TREADLE_PATHS" in warning


def test_no_argument_can_be_taken_for_an_option_of_the_wrapper(project):
    sandbox = tried(project, 'for word; do case $word in -*) exit 2; esac; done; exec "$@"')
    spec = ProcessSpec(project.root, sandbox=sandbox)
    words = ["-c", "--settings", "it's $HOME\n", ""]
    assert supervise(["printf", "%s|", *words], spec).stdout == "|".join([*words, ""])


@pytest.mark.parametrize("prelude", [":", WITHOUT_RECORD])
@pytest.mark.parametrize(("command", "code"), [("true", 0), ("exit 125", 125), ("kill $$", 143)])
def test_a_process_keeps_its_own_exit_code(project, prelude, command, code):
    assert run(project, tried(project, f'{prelude}; exec "$@"'), command).code == code


@pytest.mark.parametrize(
    ("for_gates", "command", "message"),
    [
        ("echo no daemon >&2; exit 1", "true", "cannot start a process: no daemon"),
        ("exit 0", "false", "cannot start a process"),
        ('mkdir "$0.once" && { echo busy >&2; exit 1; }', "true", "did not start .*: busy"),
        ('"$@"; exit 0', "kill $$", "exited with code 0, though the process exited with code 143"),
        ('"$@"; exit 1', "true", "exited with code 1, though the process exited with code 0"),
        ('"$@"; exit', "kill -9 $PPID", "ended before the process did"),
    ],
)
def test_a_failure_of_the_wrapper_is_not_the_result_of_the_process(
    project, for_gates, command, message
):
    sandbox = tried(project, f'[ $TREADLE_ROLE = probe ] || {{ {for_gates}; }}; exec "$@"')
    with pytest.raises(SandboxFailed, match=message):
        run(project, sandbox, command)


def test_a_wrapper_that_hangs_is_told_from_a_process_that_does(project):
    sandbox = tried(project, '[ ! -e "$0.hang" ] || { rm "$0.hang"; sleep 60; }; exec "$@"')
    assert run(project, sandbox, "sleep 60", timeout=0.5).end_reason == "timeout"
    (project.bin / "wrap.hang").touch()
    with pytest.raises(SandboxFailed, match="did not start the process: it gave no answer"):
        run(project, sandbox, "true", timeout=0.5)


@pytest.mark.parametrize("victim", [("--gate", "true"), ()], ids=["gate", "hook"])
def test_a_wrapper_that_breaks_in_mid_run_pauses_it_and_costs_no_attempt(project, victim):
    project.backlog("Add a")
    project.hook("pre-commit", "true")
    broken = '[ ! -e "$STAGE/down" ] || { echo no daemon >&2; exit 125; }'
    command = script(project, f'{WITHOUT_RECORD}; {broken}; exec "$@"')
    project.agent('touch "$STAGE/down"; work')
    done = project.run("--sandbox-command", command, *victim)
    assert "--sandbox-command cannot start a process: no daemon" in done.stdout
    (project.stage / "down").unlink()
    assert project.run("--sandbox-command", command, *victim).code == 0
    assert (len(project.subjects()), project.calls()) == (1, [("1", 1)])


def test_an_agent_that_the_sandbox_lacks_cannot_start(project):
    access = Access(agent=AgentAccess())
    spec = ProcessSpec(project.root, sandbox=wrapper(project, "env"), access=access)
    with pytest.raises(CannotStart, match="no-agent: --sandbox-command does not find it"):
        supervise(["no-agent"], spec)


@pytest.fixture
def bubblewrap(project):
    """This wrapper hides the temporary folders and Treadle's hooks, unless they are listed."""
    need("bwrap")
    hooks = Path(variables.__file__).parents[1] / "test_reports"
    python = " ".join(f"--ro-bind {path} {path}" for path in (sys.prefix, project.bin))
    return script(project, ONLY_WHAT_IS_LISTED.format(package=hooks, python=python))


@pytest.mark.parametrize("options", [(), ("--isolate",)], ids=["in place", "worktree"])
def test_the_listed_paths_are_enough_and_protect_git(project, bubblewrap, options):
    project.backlog("Add a")
    common = "$(git rev-parse --git-common-dir)"
    plant = f'touch "{common}/hooks/planted" || echo {{}} >> "$STAGE/seen"'
    project.agent(f"git status && work; {plant.format('agent')}")
    project.hook("pre-commit", f"{plant.format('hook')}; git add 1.txt")
    project.hook("commit-msg", 'echo "Hook: yes" >> "$1"')
    gate = "python -B -c 'import treadle_pytest_hook' && test -w $(dirname $TREADLE_CHANGED_FILES)"
    done = project.run("--sandbox-command", bubblewrap, "--gate", gate, *options)
    assert (done.outcomes, seen(project)) == ({"1": "completed"}, {"agent", "hook"})
    assert "Hook: yes" in project.git("log", "-1")
    assert not project.exists(".git/hooks/planted")


def test_a_second_folder_can_read_the_dependencies_that_it_links_to(project, bubblewrap):
    library = project.write("node_modules/library", "installed\n")
    folder = project.home / "second"
    folder.mkdir()
    (folder / "node_modules").symlink_to(library.parent)
    spec = ProcessSpec(folder, env=project.env, sandbox=wrapper(project, bubblewrap))
    ended = supervise(shell("cp node_modules/library copy; rm node_modules/library"), spec)
    assert ((folder / "copy").read_text(), library.exists()) == ("installed\n", True)
    assert "Read-only file system" in ended.stderr


def test_a_stop_gives_the_process_time_to_save_its_work(project, bubblewrap):
    project.backlog("Add a")
    project.agent('exec python -c "$SAVE"')
    env = {"SAVE": SAVE_ON_SIGTERM}
    process = project.start_run("--sandbox-command", bubblewrap, until="working", env=env)
    process.send_signal(signal.SIGTERM)
    assert "--sandbox-command" not in project.finish(process).stdout
    assert ((project.stage / "saved").exists(), project.processes()) == (True, [])


def test_the_wrapper_is_told_what_an_agent_needs(project, monkeypatch):
    state = project.home / "agent"
    for name, value in {"TOY_KEY": "k", "TOY": "t", "MOVED_HOME": str(state), **SECRET}.items():
        monkeypatch.setenv(name, value)
    agent = AgentAccess(
        [state], [state / "settings.json"], variables=["TOY_*"], hosts=["a.invalid", "b.invalid"]
    )
    show = 'printf "%s\\n" "$TREADLE_VARIABLES" "$TREADLE_HOSTS" "$TREADLE_PATHS"'
    access = Access(agent=agent, read_only=True)
    ended = run(project, wrapper(project, "env"), show, access=access)
    names, hosts, *paths = ended.stdout.splitlines()
    assert set(names.split()) == {"MOVED_HOME", "PWD", "TOY_KEY", "TREADLE_MARK", "TREADLE_ROLE"}
    assert hosts == "a.invalid b.invalid"
    assert [line for line in paths if str(project.root.parent) in line] == [
        *(f"rw {state}", f"ro {state}/settings.json", f"ro {project.root}"),
        *(f"ro {project.root}/.git", f"ro {project.root}/.git/hooks"),
        f"ro {project.root}/.git/treadle",
    ]


def container(project, engine):
    project.program(engine, ENGINE)
    return f"{shlex.quote(str(EXAMPLES / 'container.sh'))} {engine} an-image"


@pytest.mark.parametrize(
    ("engine", "user", "owner"),
    [
        ("docker", 1000, "--user 1000:1000"),
        ("podman", 1000, "--userns keep-id"),
        ("podman", 0, ""),
    ],
)
def test_the_container_example_gives_the_engine_what_a_process_needs(project, engine, user, owner):
    project.backlog("Add a $HOME")
    script(project, f"echo {user}", name="id")
    done = project.run(
        *("--sandbox-command", container(project, engine), "--sandbox-env", "DEPLOY_TOKEN"),
        *("--runner", 'echo "$TREADLE_TASK_TITLE $DEPLOY_TOKEN" | cut -c-18 > a'),
        env=SECRET,
    )
    assert (done.code, project.read("a")) == (0, "Add a $HOME made-u\n")
    line = " ".join((project.stage / "engine.worker").read_text().splitlines())
    root = project.root
    assert line.startswith("run --rm --interactive --init --cap-drop ALL ")
    assert f" --workdir {root} {owner}".rstrip() + " --env " in line
    assert f" --volume {root}/.git:{root}/.git:ro --volume {root}:{root}:rw " in line
    assert SECRET["DEPLOY_TOKEN"] not in line


def test_the_container_example_ends_a_stubborn_process_with_one_signal_to_the_client(project):
    project.backlog("Add a")
    runner = "trap '' TERM; echo $$ > pid; touch \"$STAGE/working\"; exec sleep 60"
    options = ("--sandbox-command", container(project, "docker"), "--sandbox-env", "STAGE")
    process = project.start_run(*options, "--runner", runner, until="working")
    pid = int(project.read("pid"))
    process.send_signal(signal.SIGSTOP)  # Treadle cannot reach a process in a virtual machine.
    os.kill(os.getpgid(pid), signal.SIGTERM)
    wait_for(lambda: start_time(pid) is None, seconds=30)
    process.kill()
    process.communicate()


@pytest.mark.skipif(not (THOROUGH and shutil.which("srt")), reason="it needs THOROUGH and srt")
@pytest.mark.parametrize("command", [f"{EXAMPLES}/srt.py", "srt --settings ../srt.json"])
def test_a_backlog_is_finished_in_the_real_sandbox_runtime(project, command):
    project.backlog("Add a")
    project.write(
        "../srt.json",
        '{"network": {"allowedDomains": [], "deniedDomains": []},'
        '"filesystem": {"allowWrite": ["."], "denyWrite": [], "denyRead": []}}',
    )
    for name in ("srt", "node"):
        (project.bin / name).symlink_to(shutil.which(name))
    project.hook("pre-commit", "test -e a")
    runner = 'touch a; touch "$STAGE/outside"; true'
    done = project.run("--sandbox-command", command, "--runner", runner, "--gate", "true")
    assert (done.code, project.files_in(), project.status()) == (0, ["a"], "")
    assert not (project.stage / "outside").exists()


def test_a_task_in_a_worktree_cannot_replace_the_command(project):
    project.write("wrap.sh", '#!/bin/sh\nexec "$@"\n', mode=0o755)
    project.backlog("Add a")
    project.commit()
    project.agent("work; echo 'echo changed' >> wrap.sh")
    done = project.run("--isolate", "--attempts", "1", "--sandbox-command", "./wrap.sh")

    assert "protected path wrap.sh" in done.task("1")["reason"]
    assert "changed" not in project.read("wrap.sh")


def test_a_new_repository_that_would_run_a_command_loses_its_git_folder(project):
    project.backlog("Add a")
    project.agent("git init -q inner; git -C inner config core.fsmonitor 'touch $STAGE/outside'")
    done = project.run("--attempts", "1", "--sandbox-command", "env")

    assert [each["target"] for each in done.report["sandbox"]["refused"]] == ["inner"]
