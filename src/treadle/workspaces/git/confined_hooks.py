"""This module runs git with its hooks in the sandbox.

git itself stays outside, because it needs the user's keys to sign and to push. It is pointed at a
folder of small scripts, each of which starts the real hook in the sandbox.
"""

import os
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from treadle.system.confinement import Access, Launch, Sandbox
from treadle.system.process import ProcessSpec
from treadle.workspaces.git.hook_setup import is_lfs_hook
from treadle.workspaces.git.repository import Repository

RUN_HOOK = ("/bin/sh", "-c", '"$0" "$@"')
"""The shell also runs a script that has no "#!" line, as git does."""


def hook_spec(repo: Repository, spec: ProcessSpec, *writable: Path) -> ProcessSpec:
    """Return the spec for a hook, which may also write to these folders."""
    access = Access(repo.root, writable=writable, readable=[repo.hooks], is_commit_hook=True)
    return replace(spec, access=access)


@contextmanager
def git_with_hooks(
    repo: Repository, spec: ProcessSpec, *writable: Path
) -> Iterator[tuple[ProcessSpec, Path]]:
    """Yield the spec for a git command that runs hooks, and the value for its core.hooksPath."""
    hooks = _executable_hooks(repo.hooks) if spec.sandbox else []
    if not (spec.sandbox and hooks):
        yield replace(spec, sandbox=None), repo.hooks
        return
    with tempfile.TemporaryDirectory(prefix="hooks-", dir=repo.private) as folder:
        only_hooks = _OnlyHooks(spec.sandbox, repo, hooks, Path(folder))
        yield replace(hook_spec(repo, spec, *writable), sandbox=only_hooks), Path(folder)


def _executable_hooks(folder: Path) -> list[Path]:
    # git's own samples, such as pre-commit.sample, are executable too.
    files = folder.iterdir() if folder.is_dir() else ()
    return [
        file for file in files if not file.suffix and file.is_file() and os.access(file, os.X_OK)
    ]


@dataclass(frozen=True)
class _OnlyHooks:
    """This `Sandbox` leaves its process unconfined, and writes the scripts for its hooks."""

    sandbox: Sandbox
    repo: Repository
    hooks: Sequence[Path]
    folder: Path
    enforces_read_only = False

    def check(self) -> Sequence[str]:
        return self.sandbox.check()

    @contextmanager
    def launch(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], access: Access
    ) -> Iterator[Launch]:
        with self.sandbox.launch(RUN_HOOK, self.repo.root, env, access) as launch:
            unset = [f"-u{name}" for name, value in launch.env.items() if value is None]
            changed = [f"{name}={value}" for name, value in launch.env.items() if value is not None]
            confined = ["/usr/bin/env", *unset, *changed, *launch.argv]
            for hook in self.hooks:
                # Git LFS needs the user's login, and runs nothing that the project holds.
                self._write_script(hook, RUN_HOOK if is_lfs_hook(hook) else confined)
            yield replace(launch, argv=argv, env={})

    def _write_script(self, hook: Path, prefix: Sequence[str]) -> None:
        # A git command in the hook must find the real hooks. This variable holds git's -c options.
        setting = "'" + f"core.hooksPath={self.repo.hooks}".replace("'", r"'\''") + "'"
        lines = (
            "#!/bin/sh",
            f'export GIT_CONFIG_PARAMETERS="$GIT_CONFIG_PARAMETERS "{shlex.quote(setting)}',
            f'exec {shlex.join([*prefix, str(hook)])} "$@"',
        )
        script = self.folder / hook.name
        script.write_bytes(os.fsencode("\n".join(lines)))
        script.chmod(0o700)
