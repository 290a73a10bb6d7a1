"""The rig runs a command where real agent CLIs can reach a scripted model and nothing else.

    rig = Rig(tmp_path / "rig", "claude", "codex")
    rules = [{"match": "Add a file", "steps": [{"shell": "touch a"}, {"say": "status: completed"}]}]
    done = rig.run(["treadle", "run", "TODO.md", "--commit"], rules, cwd=repo)
    done.returncode, done.stdout, done.stderr    # text
    done.requests                                # what the model was asked, oldest first

The command gets an empty environment but for a scratch HOME (`rig.home`, which has a git identity
and lasts from one run to the next), a dummy key, `env=`, and a PATH of the named CLIs, this
Python's scripts, node, git and the system's folders. It runs with the model in a network namespace
that has only loopback (`isolated()` says whether one can be made; else plain loopback is used).

`rules` and the entries of `requests` are described in scripted_model.py. Each run has a new model.

To interfere with a command, start it and finish it separately:

    with rig.start(argv, rules, cwd=repo) as running:
        running.wait_for((repo / "started").exists)
        running.process.terminate()              # `process` is the command itself
        done = running.finish()
"""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support import preloaded, scripted_model
from tests.support.programs import TOOLS, let_machine_sleep, need
from tests.support.sampling import THOROUGH

GIT_CONFIG = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
SYSTEM_PATH = ["/usr/bin", "/bin", "/usr/sbin", "/sbin"]
QUICKER_STARTS = {
    # Node reads this from version 22 on.
    "NODE_COMPILE_CACHE": str(TOOLS.resolve() / "compiled"),
    # gemini would load itself twice, once only to start a child with a larger heap.
    "GEMINI_CLI_NO_RELAUNCH": "1",
    # opencode's JavaScript engine would optimise code that a short call hardly uses again.
    "BUN_JSC_useFTLJIT": "0",
    "BUN_JSC_thresholdForJITAfterWarmUp": "2000",
    "BUN_JSC_thresholdForOptimizeAfterWarmUp": "20000",
    "BUN_JSC_thresholdForOptimizeAfterLongWarmUp": "20000",
    "BUN_JSC_thresholdForOptimizeSoon": "20000",
}
USUAL_PROCESSES = {"GEMINI_CLI_NO_RELAUNCH": ""}
"""With this `env`, a CLI has the processes that it has for users. Tests that stop one need it."""


@functools.cache
def _namespace():
    """Return the command prefix that makes a loopback-only network, and the namespaces it makes."""
    root = os.geteuid() == 0
    make = ["unshare", "--net", *([] if root else ["--map-root-user"])]
    make += ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    trial = [*make, "nsenter", "--version"]
    with suppress(OSError):
        path = {"PATH": os.pathsep.join(SYSTEM_PATH)}
        if subprocess.run(trial, env=path, capture_output=True).returncode == 0:
            return make, ["net"] if root else ["user", "net"]
    return [], []


def isolated():
    return bool(_namespace()[0])


@dataclass
class Done:
    returncode: int
    stdout: str
    stderr: str
    requests: list[dict]


@dataclass
class Running:
    process: subprocess.Popen | preloaded.Forked
    folder: Path

    def requests(self):
        *lines, _ = (self.folder / "requests").read_text().split("\n")
        return [entry for entry in map(json.loads, lines) if "refused" not in entry]

    def output(self, stream):
        return (self.folder / stream).read_text(errors="replace")

    def wait_for(self, condition, timeout=90):
        limit = time.monotonic() + timeout
        while not condition():
            assert self.process.poll() is None, f"it ended first:\n{self.output('stderr')}"
            assert time.monotonic() < limit, f"still waiting:\n{self.output('stderr')}"
            time.sleep(0.05)

    def finish(self, timeout=180):
        code = self.process.wait(timeout)
        return Done(code, self.output("stdout"), self.output("stderr"), self.requests())


class Rig:
    def __init__(self, folder, *clis):
        self.folder = Path(folder)
        self.clis = clis
        self.home = self.folder / "home"
        self.bin = self.folder / "bin"
        self.home.mkdir(parents=True)
        self.bin.mkdir()
        let_machine_sleep(self.bin)
        (self.home / ".gitconfig").write_text(GIT_CONFIG)
        # A link on the way to a program may be in a folder that the sandbox hides.
        programs = {cli: need(cli).resolve() for cli in clis}
        for name, path in {**programs, **{n: shutil.which(n) for n in ("node", "git")}}.items():
            if path:
                (self.bin / name).symlink_to(path)

    def run(self, argv, rules=(), *, cwd, env=None, stdin="", timeout=180):
        with self.start(argv, rules, cwd=cwd, env=env, stdin=stdin) as running:
            return running.finish(timeout)

    @contextmanager
    def start(self, argv, rules=(), *, cwd, env=None, stdin=""):
        folder = Path(tempfile.mkdtemp(prefix="run-", dir=self.folder))
        (folder / "script").write_text(json.dumps({"rules": list(rules)}))
        (folder / "requests").touch()
        (folder / "stdin").write_text(stdin)
        path = [str(self.bin), str(Path(sys.executable).parent), *SYSTEM_PATH]
        base = {"PATH": os.pathsep.join(path), "HOME": str(self.home), "LANG": "C.UTF-8"}
        base |= {} if THOROUGH else QUICKER_STARTS
        make, namespaces = _namespace()
        serve = [sys.executable, scripted_model.__file__, "--port", "0"]
        serve += ["--script", folder / "script", "--log", folder / "requests"]
        with ExitStack() as stack:
            model = stack.enter_context(
                _ending(_start([*make, *serve], env=base, stdout=subprocess.PIPE))
            )
            url = model.stdout.readline().decode().strip()
            assert url, "the scripted model did not start"
            for cli in self.clis:
                base |= scripted_model.client_env(cli, self.home, url)
            streams = {
                name: stack.enter_context((folder / name).open(mode))
                for name, mode in (("stdin", "rb"), ("stdout", "wb"), ("stderr", "wb"))
            }
            inside = {kind: f"/proc/{model.pid}/ns/{kind}" for kind in namespaces}
            command = _start_inside(inside, argv, cwd, base | (env or {}), streams)
            yield Running(stack.enter_context(_ending(command)), folder)


def _start(argv, **options):
    return subprocess.Popen(argv, start_new_session=True, **options)


def _start_inside(namespaces, argv, cwd, env, streams):
    """Start a command in the namespaces, which are given as the path for each kind."""
    if argv[0] == "treadle" and preloaded.suits(env):
        paths = list(namespaces.values())
        return preloaded.Forked(argv[1:], cwd, env, streams.values(), namespaces=paths)
    if namespaces:
        options = [f"--{kind}={path}" for kind, path in namespaces.items()]
        argv = ["nsenter", "--preserve-credentials", *options, *argv]
    return _start(argv, cwd=cwd, env=env, **streams)


@contextmanager
def _ending(process):
    """End a process with its descendants if it outlives the block."""
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    descendants = psutil.Process(process.pid).children(recursive=True)
                    for descendant in descendants:
                        with suppress(psutil.NoSuchProcess):
                            descendant.kill()
                process.kill()
