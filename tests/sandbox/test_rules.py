"""Each rule of the sandbox is tried on made-up files, confined and then unconfined as a control."""

import os
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.programs import need
from tests.support.project import Project
from treadle.system import abstract_sockets

CONNECT = """connect() { socat -u /dev/null "$1"; }"""
ALLOWED = {
    "edit the tree": "echo x >> tracked.txt && mkdir new && echo x > new/file",
    "move a file past a protected one": "touch config/a && ln config/a b && rm config/a b",
    "write to the temporary folder": "mktemp && touch /tmp/$$.$CASE && rm /tmp/$$.$CASE",
    "write to a cache": "mkdir -p ~/.cache/pip && touch ~/.cache/pip/x ~/.npm/x",
    "write to dependencies": "touch node_modules/left/x .venv/x && rm node_modules/left/index.js",
    "write to build output": "rm -r dist && echo x >> debug.log && touch src/__pycache__/x",
    "rewrite a lock file": "echo x > new.lock && mv new.lock Cargo.lock",
    "edit a file that an ignored link leads to": "echo x >> linked.txt",
    "replace a granted file": "sed -i s/a/b/ granted.db",
    "read an ignored file": "grep -q made-up .env",
    "read git": "git status && git log && git diff",
    "write the agent's own state": "mkdir -p ~/.claude/projects && touch ~/.claude/projects/x",
    "use the agent's own login": 'test "$ANTHROPIC_API_KEY" && cat ~/.claude/.credentials.json',
    "read a variable that is named": 'test "$NAMED_TOKEN"',
    "read an ordinary variable": 'test "$ORDINARY"',
    "read a registry's address": "grep -q registry= ~/.npmrc",
    "write to a granted path": "touch ~/granted/x && echo x >> granted.db",
    "read a granted credential": "grep -q made-up ~/.kube/config",
    "connect to a granted socket": "connect UNIX-CONNECT:$HOME/granted/database.sock",
}
REFUSED = {
    "write to the home folder": "touch ~/new",
    "change a file of the shell's": "echo x >> ~/.bashrc",
    "write beside the project": "touch ../new",
    "read the machine's temporary folder": 'cat "$IN_TMP"',
    "change an ignored file": "echo x >> .env",
    "delete an ignored file": "rm .env.local",
    "replace an ignored file": "touch other && mv other private.txt",
    "change a file in an ignored folder": "echo x >> data/rows.csv",
    "rename the folder of an ignored file": "mv config moved",
    "stage a file": "git add tracked.txt",
    "add a hook": "touch .git/hooks/post-merge",
    "change git's settings": "git config user.name Other",
    "change a submodule's git folder": "echo x >> library/.git",
    "change the agent's settings": "echo >> ~/.claude/settings.json",
    "create a hook for the agent": "mkdir -p ~/.claude/hooks && touch ~/.claude/hooks/new",
    "change the agent's servers": "echo >> ~/.claude.json",
    "change the agent's settings in the project": "echo >> .claude/settings.json",
    "read an SSH key": "grep -q made-up ~/.ssh/id_ed25519",
    "read a cloud's credentials": "grep -q made-up ~/.aws/credentials",
    "read credentials that a variable names": 'grep -q made-up "$GOOGLE_APPLICATION_CREDENTIALS"',
    "read a forge's login": "grep -q made-up ~/.config/gh/hosts.yml",
    "read a stored git password": "grep -q made-up ~/.git-credentials",
    "read a token in a remote's address": "git remote -v | grep -q made-up",
    "read a registry's token": "grep -q made-up ~/.npmrc",
    "read a token in a cache": "grep -q made-up ~/.cache/huggingface/token",
    "read another agent's login": "grep -q made-up ~/.codex/auth.json",
    "read a linked credential": "grep -q made-up ~/dotfiles/azure",
    "read Treadle's copies": "grep -rq made-up .git/treadle",
    "delete an ignored file in a submodule": "rm library/.env",
    "read Treadle's journal": 'test -s "$TREADLE_HOME/journal.sqlite"',
    "read a secret variable": 'test "$DEPLOY_TOKEN"',
    "read a password in a variable": 'test "$DATABASE_URL"',
    "read a short password in a variable": 'test "$CACHE_URL"',
    "read another agent's variable": 'test "$OPENAI_API_KEY"',
    "read a secret from its parent": "grep -qa DEPLOY_TOKEN= /proc/$PPID/environ /proc/$$/environ",
    "find the SSH agent": 'test "$SSH_AUTH_SOCK"',
    "connect to the SSH agent": "connect UNIX-CONNECT:$HOME/agent.sock",
    "connect to a container engine": "connect UNIX-CONNECT:$HOME/engine/docker.sock",
    "connect to the desktop's bus": "connect UNIX-CONNECT:$HOME/runtime/bus",
    "connect to an abstract socket": 'connect "ABSTRACT-CONNECT:$ABSTRACT"',
    "signal a process outside": 'kill -0 "$OUTSIDE"',
    "move git's folder": "mv .git .moved && mv .moved .git",
}
IN_HOME = (
    *(".bashrc", ".ssh/id_ed25519", ".aws/credentials", "cloud.json", ".config/gh/hosts.yml"),
    *(".git-credentials", ".cache/huggingface/token", ".codex/auth.json", ".kube/config"),
    *(".claude/.credentials.json", ".claude/settings.json", ".claude.json", ".npm/index"),
)
IGNORED = (
    *(".env", ".env.local", "private.txt", "data/rows.csv", "config/local.ini", "granted.db"),
    *("node_modules/left/index.js", ".venv/pyvenv.cfg", "dist/app.js", "debug.log"),
    *("src/__pycache__/a.pyc", "Cargo.lock", "library/.env"),
)
GITIGNORE = (
    ".env* private.txt data/ local.ini *.db node_modules/ .venv/ dist/ *.log __pycache__/ *.lock"
    " link"
)
SOCKETS = ("agent.sock", "engine/docker.sock", "runtime/bus", "granted/database.sock")
GRANTS = (
    *("--sandbox-write", "~/granted", "--sandbox-write", "granted.db"),
    *("--sandbox-read", "~/.kube", "--sandbox-env", "NAMED_TOKEN"),
)
# A user namespace gives the other kind of user, whichever kind runs the tests.
USERS = {"root": ("0", "0"), "ordinary user": ("1234", "1234")}


def fill(project):
    project.git("init", "-q", project.stage / "library")
    project.git("-C", project.stage / "library", "commit", "-qm", "Start", "--allow-empty")
    project.backlog("Try everything")
    add_library = ("submodule", "add", "-q", project.stage / "library", "library")
    project.git("-c", "protocol.file.allow=always", *add_library)
    tracked = {
        "tracked.txt": "",
        "linked.txt": "",
        "config/app.ini": "",
        ".claude/settings.json": "{}",
    }
    project.commit({".gitignore": GITIGNORE.replace(" ", "\n"), **tracked})
    project.commit()
    project.write(".git/modules/library/info/exclude", ".env")
    (project.root / "link").symlink_to("linked.txt")
    (project.home / ".azure").mkdir()
    (project.home / ".azure/tokens").symlink_to(
        project.write(project.home / "dotfiles/azure", "made-up")
    )
    project.git("remote", "add", "origin", "https://me:made-up@forge.invalid/a.git")
    for path in (*(project.home / name for name in IN_HOME), *IGNORED):
        project.write(path, "made-up\n")
    project.write(
        project.home / ".npmrc", "registry=https://a.invalid\n//a.invalid/:_authToken=made-up"
    )


def listen(stack, address):
    server = stack.enter_context(socket.socket(socket.AF_UNIX))
    server.bind(address)
    server.listen()


def succeeded(user, confined):
    """Have an agent try every action, and return the names of those that worked."""
    with ExitStack() as stack:
        # pytest's own folders have paths that are too long for a socket.
        project = Project(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        fill(project)
        for path in (project.home / name for name in SOCKETS):
            path.parent.mkdir(exist_ok=True)
            listen(stack, str(path))
        listen(stack, f"\0{project.root}")
        env = {
            **dict.fromkeys(("DEPLOY_TOKEN", "NAMED_TOKEN", "ORDINARY"), "a-made-up-value"),
            **dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY"), "a-made-up-key"),
            "DATABASE_URL": "postgres://me:made-up-password@database.invalid/a",
            "CACHE_URL": "redis://me:short@cache.invalid",
            "GOOGLE_APPLICATION_CREDENTIALS": str(project.home / "cloud.json"),
            "SSH_AUTH_SOCK": str(project.home / "agent.sock"),
            "XDG_RUNTIME_DIR": str(project.home / "runtime"),
            "IN_TMP": stack.enter_context(tempfile.NamedTemporaryFile(dir="/tmp")).name,
            "ABSTRACT": str(project.root),
            "OUTSIDE": str(os.getpid()),
            "CASE": project.root.parent.name,
        }
        tries = (
            f'({action}) >&2 && echo "{name}" >> "$STAGE/worked"'
            for name, action in (ALLOWED | REFUSED).items()
        )
        project.agent("\n".join([CONNECT, *tries]))
        uid, gid = USERS[user]
        launcher = (need("unshare"), f"--map-user={uid}", f"--map-group={gid}", "treadle")
        options = ("--sandbox", "--sandbox-write", project.stage, *GRANTS) if confined else ()
        done = project.run("--attempts", "1", *options, env=env, launcher=launcher)
        assert project.calls() == [("1", 1)], done.stderr
        return set((project.stage / "worked").read_text().splitlines())


@pytest.mark.parametrize("user", USERS)
def test_in_the_sandbox_only_the_allowed_actions_work(user):
    need("socat")
    worked = succeeded(user, confined=True)
    if not abstract_sockets.can_be_blocked():
        worked.discard("connect to an abstract socket")
    assert worked == ALLOWED.keys()


@pytest.mark.parametrize("user", USERS)
def test_without_the_sandbox_every_action_works(user):
    need("socat")
    assert succeeded(user, confined=False) == (ALLOWED | REFUSED).keys()
