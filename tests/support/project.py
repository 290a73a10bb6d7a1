"""A project is a scratch repository, driven by the real CLI, with a shell script as `claude`.

    project.backlog("Add a", "Add b (depends on 1)")      # ids 1 and 2, committed as TODO.md
    project.agent('echo x > x.txt', task="1")             # otherwise it writes <id>.txt
    done = project.run("--gate", "true")
    done.code, done.report, done.task("1"), project.subjects()

In an agent's script, `say TEXT` sets its final message, `verdict pass fail` makes that a verdict,
`raw JSON` prints an event, and $STAGE is a folder outside the repository. `await NAME` waits for
a file there, and `meet ID...` for those tasks' agents to have got as far.
"""

import json
import os
import pty
import select
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil

from tests.support import preloaded
from tests.support.programs import let_machine_sleep

FAKE_CLAUDE = r"""#!/bin/sh
echo "$TREADLE_ROLE $TREADLE_TASK_ID $TREADLE_ATTEMPT $$" >> "$STAGE/calls"
CALL=$(awk -v pid=$$ '$NF == pid { n = NR } END { print n }' "$STAGE/calls")
PROMPT="$STAGE/prompt.$CALL"
cat > "$PROMPT"
echo "$@" > "$STAGE/args.$CALL"
MESSAGE='status: completed\nsummary: Did it.\nverification: looked at it'
COST=0.01
say() { MESSAGE=$1; }
raw() { printf '%s\n' "$1"; }
answer() {
    printf '{"type":"result","is_error":false,"total_cost_usd":%s,"result":"%s"}\n' \
        "$COST" "$MESSAGE"
}
verdict() {  # One argument for each criterion: pass or fail.
    n=0 passed=0 MESSAGE='## Verdict\n'
    for ruling; do
        n=$((n + 1))
        [ "$ruling" != pass ] || passed=$((passed + 1))
        MESSAGE="$MESSAGE\n| $n | Criterion | $ruling | the evidence |"
    done
    MESSAGE="$MESSAGE\n\n**Unscorable criteria**: none\n**Result**: "
    if [ $passed = $n ]; then MESSAGE="${MESSAGE}PASS ($n/$n)"
    else MESSAGE="${MESSAGE}FAIL ($passed/$n)\n**FAIL summary**: Something is lacking."; fi
}
await() { until [ -e "$STAGE/$1" ]; do sleep 0.02; done; }
meet() { touch "$STAGE/at.$TREADLE_TASK_ID"; for other; do await "at.$other"; done; }
work() { echo "$TREADLE_TASK_ID" >> "$TREADLE_TASK_ID.txt"; }
OWN="$STAGE/$TREADLE_ROLE.$TREADLE_TASK_ID.sh"
if [ -e "$OWN" ]; then . "$OWN"
elif [ -e "$STAGE/$TREADLE_ROLE.sh" ]; then . "$STAGE/$TREADLE_ROLE.sh"
elif [ "$TREADLE_ROLE" = worker ]; then work
fi
answer
"""
GIT_CONFIG = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"


def wait_for(condition, seconds=60):
    asked = time.monotonic()
    give_up = asked + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up, "it never happened"
        # A condition that runs a command would otherwise take a whole core from what it waits for.
        time.sleep(min(0.5, 0.01 + 2 * (time.monotonic() - asked)))
        asked = time.monotonic()
    return found


@dataclass
class Done:
    code: int
    stdout: str
    stderr: str

    @cached_property
    def report(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)

    def task(self, name):
        return next(task for task in self.report["tasks"] if task["id"] == name)

    @property
    def outcomes(self):
        return {task["id"]: task["outcome"] for task in self.report["tasks"]}

    @property
    def gaps(self):
        return "\n".join(self.report["gaps"])


class Project:
    def __init__(self, folder):
        self.root, self.stage, self.home, self.bin = (
            folder / name for name in ("repo", "stage", "home", "bin")
        )
        for path in (self.root, self.stage, self.home, self.bin):
            path.mkdir(parents=True)
        (self.home / ".gitconfig").write_text(GIT_CONFIG)
        self.program("claude", FAKE_CLAUDE)
        let_machine_sleep(self.bin)
        (self.bin / "git").symlink_to(shutil.which("git"))
        path = [self.bin, Path(sys.executable).parent, "/usr/bin", "/bin"]
        self.env = {
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(self.home),
            "TREADLE_HOME": str(self.home / "state"),
            "STAGE": str(self.stage),
            "GIT_CONFIG_NOSYSTEM": "1",
            "LANG": "C.UTF-8",
        }
        self._forked = []
        self.git("init", "-q")

    def program(self, name, text):
        return self.write(self.bin / name, text, mode=0o755)

    def write(self, name, text, mode=None):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        if mode:
            path.chmod(mode)
        return path

    def read(self, name):
        return (self.root / name).read_text()

    def exists(self, name):
        return os.path.lexists(self.root / name)

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.root, env=self.env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="replace").rstrip("\n")

    def commit(self, files=None, message="Start"):
        for name, text in (files or {}).items():
            self.write(name, text)
        self.git("add", "--", *(files or ["."]))
        self.git("commit", "-qm", message, "--", *(files or ["."]))

    def backlog(self, *titles, **files):
        lines = "".join(f"- [ ] **#{n}** {title}\n" for n, title in enumerate(titles, 1))
        self.commit({"TODO.md": lines, **files})

    def agent(self, script, task=None, role="worker"):
        (self.stage / (f"{role}.{task}.sh" if task else f"{role}.sh")).write_text(f"{script}\n")

    def hook(self, name, script):
        return self.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n", mode=0o755)

    def fast_clock(self, speed):
        """Return an environment in which Treadle's wall clock runs `speed` times as fast."""
        now = time.time()
        code = (
            f"import time; real = time.time; time.time = lambda: {now} + (real() - {now}) * {speed}"
        )
        return {"PYTHONPATH": str(self.write(self.stage / "clock/sitecustomize.py", code).parent)}

    def start(self, *args, cwd="", env=None, launcher=None):
        """Start a command. `launcher` is a program and its arguments, in place of `treadle`."""
        env = self.env | (env or {})
        if not launcher and preloaded.suits(env):
            self._forked.append(preloaded.Piped(args, self.root / cwd, env))
            return self._forked[-1]
        return subprocess.Popen(
            [*(launcher or ["treadle"]), *args],
            cwd=self.root / cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )

    def finish(self, process):
        try:
            stdout, stderr = process.communicate(timeout=240)
        finally:
            process.kill()
        assert "Traceback" not in stderr, stderr
        return Done(process.returncode, stdout, stderr)

    def treadle(self, *args, cwd="", env=None, script=None, **how):
        """Run a command to its end. `script` is a Python file to run in place of `treadle`."""
        if how or not preloaded.suits(whole := self.env | (env or {})):
            how |= {"launcher": (sys.executable, "-P", script)} if script else {}
            return self.finish(self.start(*args, cwd=cwd, env=env, **how))
        done = Done(*preloaded.run(args, self.root / cwd, whole, script))
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def run_args(self, *args, source="TODO.md"):
        policy = () if "--no-commit" in args else ("--commit",)
        return ("run", source, *policy, "--json", "--cooldown", "0", *args)

    def run(self, *args, source="TODO.md", **how):
        return self.treadle(*self.run_args(*args, source=source), **how)

    def start_run(self, *args, until, **how):
        """Start a run, and return once its agent has made the file `$STAGE/until`."""
        process = self.start(*self.run_args(*args), **how)
        wait_for(lambda: (self.stage / until).exists() or process.poll() is not None)
        assert process.poll() is None, process.communicate()
        return process

    def calls(self, role="worker"):
        """Return (task, attempt) for each call of the agent."""
        log = self.stage / "calls"
        rows = [line.split() for line in log.read_text().splitlines()] if log.exists() else []
        return [(row[1], int(row[2])) for row in rows if row[0] == role]

    def prompt(self, call):
        return (self.stage / f"prompt.{call}").read_text()

    def prompts(self, role):
        rows = (self.stage / "calls").read_text().splitlines()
        return [self.prompt(n) for n, row in enumerate(rows, 1) if row.split()[0] == role]

    def converse(self, args, *exchanges):
        """Run on a terminal. Each exchange is what to wait for, and what to type then."""
        ours, theirs = pty.openpty()
        env, left, seen, heard = self.env | {"TERM": "xterm"}, list(exchanges), b"", 0
        with subprocess.Popen(
            ["treadle", *args], cwd=self.root, env=env, preexec_fn=lambda: os.login_tty(theirs)
        ) as process:
            os.close(theirs)
            with suppress(OSError):
                while select.select([ours], [], [], 60)[0] and (chunk := os.read(ours, 1 << 16)):
                    seen += chunk
                    if left and left[0][0].encode() in seen[heard:]:
                        os.write(ours, left.pop(0)[1].encode())
                        heard = len(seen)
            os.close(ours)
        assert not left, seen.decode()
        return Done(process.returncode, seen.decode(), "")

    def subjects(self):
        """Return the subjects of the commits after the first, oldest first."""
        return self.git("log", "--reverse", "--format=%s").splitlines()[1:]

    def files_in(self, commit="HEAD"):
        return self.git("show", "--format=", "--name-only", "--no-renames", "-z", commit).split(
            "\0"
        )[:-1]

    def saved(self, name):
        """Return the text of each copy of the file that Treadle has put in a backup."""
        return [path.read_text() for path in self.root.glob(f".git/treadle/saved/*/{name}")]

    def status(self):
        return self.git("--no-optional-locks", "status", "--porcelain", "-uall")

    def processes(self):
        """Return every living process that was started with this project's environment."""
        # The system shows the fork server's environment for a forked command.
        found, forked = [], {each.pid for each in self._forked if each.poll() is None}
        for process in psutil.process_iter():
            try:
                if process.pid in forked or process.environ().get("STAGE") == str(self.stage):
                    found.append(process)
            except psutil.Error:
                pass
        return found

    def runs_program(self, word):
        """Tell whether one of this project's processes has `word` in its command line."""
        for process in self.processes():
            with suppress(psutil.Error):
                if word in " ".join(process.cmdline()):
                    return True
        return False

    def dirty(self):
        """Give the tree staged, unstaged and untracked work. Return a way to check on it."""
        self.commit({"staged.txt": "one\n", "unstaged.txt": "one\n"}, "More")
        self.git("reset", "-q", "--soft", "HEAD^")
        self.git("commit", "-q", "--amend", "--no-edit")
        self.write("staged.txt", "staged\n")
        self.git("add", "staged.txt")
        self.write("staged.txt", "staged\nand more\n")
        self.write("unstaged.txt", "private\n")
        self.write("untracked.txt", "private\n")

        def users_work():
            names = ("staged.txt", "unstaged.txt", "untracked.txt")
            return self.status(), self.git("diff", "--cached"), [self.read(n) for n in names]

        return users_work
