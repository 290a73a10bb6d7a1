"""This module checks a tree out in a new repository, which borrows the objects of the user's.

The user's repository writes the files, so that its filters, such as Git LFS, work as usual. It
gains no worktree, ref or object, and none of its hooks runs.
"""

import os
import re
import shutil
import stat
from collections.abc import Mapping
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.system.git import NO_HOOKS, Entry, Git, Output, nul_list
from treadle.workspaces.files import disk
from treadle.workspaces.git.snapshots import GITLINK

# With these settings, every file is written, and the index is one plain file.
_OVERRIDES = (
    *("core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false"),
    *("core.fsmonitor=false", "core.ignoreStat=false", "submodule.recurse=false"),
)
_OPTIONS = (*NO_HOOKS, *(word for setting in _OVERRIDES for word in ("-c", setting)))
_COPIED_SETTINGS = (
    r"^(filter\.|user\.|submodule\..*\.(url|active)$"
    r"|core\.(autocrlf|eol|symlinks|attributesfile|excludesfile)$)"
)
_REMOTE_SETTINGS = r"|^remote\..*\.(url|fetch)$"
_COPIED_FILES = ("shallow", "info/exclude", "info/attributes")


class BorrowingRepository:
    """This makes a repository in the empty folder `root`, from the one at `git_dir`."""

    def __init__(self, git_dir: Path, root: Path, *, with_remotes: bool = False) -> None:
        self._with_remotes = with_remotes
        self._source_dir = git_dir
        self._root = root
        self._git = Git(root)
        self._git_dir = root / ".git"

    def _in_source(self, *args: str, stdin: bytes | None = None, check: bool = True) -> Output:
        """Run git in the user's repository, on the new folder's files and index."""
        env = {"GIT_DIR": str(self._source_dir), "GIT_WORK_TREE": str(self._root)}
        index = self._git_dir / "index"
        return self._git.run(*_OPTIONS, *args, index=index, stdin=stdin, env=env, check=check)

    def check_out(
        self, tree: str, head: str, replaced: Mapping[str, bytes | None], original: Path
    ) -> list[str]:
        """Write the files, and return the paths of the submodules that were checked out too.

        `original` is the user's working tree, through which the submodules are found.
        """
        common_dir, id_length = self._create(head)
        self._in_source("read-tree", tree)
        unwritten = self._replace_in_index(replaced, head, id_length)
        self._in_source("checkout-index", "--all", "--force", "--index")
        submodules = []
        for row in self._in_source("ls-files", "-sz").fields:
            if row.startswith(GITLINK):
                commit, path = row.split()[1], row.partition("\t")[2]
                submodules += self._check_out_submodule(path, commit, original, common_dir)
        for path, content in unwritten.items():
            _write(self._root, path, content)
        return submodules

    def _create(self, head: str) -> tuple[Path, int]:
        """Make the git folder. Return the source's common folder, and the length of its ids."""
        args = ("rev-parse", "--show-object-format", "--path-format=absolute", "--git-common-dir")
        object_format, _, common = self._in_source(*args).text.partition("\n")
        init = ("init", "-q", "--template=", f"--object-format={object_format}")
        self._git.run(*init, env={"GIT_DEFAULT_REF_FORMAT": "files"})
        (self._git_dir / "objects/info/alternates").write_bytes(os.fsencode(f"{common}/objects\n"))
        (self._git_dir / "info").mkdir()
        for name in _COPIED_FILES:
            if Path(common, name).is_file():
                shutil.copyfile(Path(common, name), self._git_dir / name)
        pattern = _COPIED_SETTINGS + (_REMOTE_SETTINGS if self._with_remotes else "")
        settings = self._in_source("config", "-z", "--get-regexp", pattern, check=False)
        with (self._git_dir / "config").open("ab") as config:
            config.write(os.fsencode("".join(map(_config_section, settings.fields))))
        if head:
            listing = ("for-each-ref", "--format=%(objectname) %(refname)")
            refs = self._in_source(*listing, "refs/heads", "refs/remotes", "refs/tags")
            (self._git_dir / "packed-refs").write_bytes(refs.data)
            if self._with_remotes:
                self._copy_default_branches()
            commit = self._in_source("rev-parse", "--verify", f"{head}^{{commit}}")
            (self._git_dir / "HEAD").write_bytes(commit.data)
        return Path(common), 40 if object_format == "sha1" else 64

    def _copy_default_branches(self) -> None:
        """Make each remote's HEAD name a branch, which `git submodule update --remote` follows."""
        listing = ("for-each-ref", "--format=%(refname) %(symref)", "refs/remotes/*/HEAD")
        for names in map(str.split, self._in_source(*listing).text.splitlines()):
            if len(names) == 2:
                self._git.run("symbolic-ref", *names)

    def _replace_in_index(
        self, replaced: Mapping[str, bytes | None], head: str, id_length: int
    ) -> dict[str, bytes]:
        """Make the replacements that git can, and return the others.

        Git writes the contents that `head` has too, so they get their mode and pass the filters.
        """
        if not replaced:
            return {}
        committed = {}
        for row in self._in_source("ls-tree", "-rz", head).fields if head else ():
            header, _, path = row.partition("\t")
            if path in replaced:
                mode, _, oid = header.split()
                committed[path] = Entry(mode, oid)
        removals, additions, unwritten = [], [], {}
        for path, content in replaced.items():
            _require_inside(path)
            if content is None:
                removals.append(f"0 {'0' * id_length}\t{path}")
            elif path in committed and committed[path].oid == disk.blob_id(content, id_length):
                additions.append(f"{' '.join(committed[path])}\t{path}")
            else:
                unwritten[path] = content
        self._in_source("update-index", "-z", "--index-info", stdin=nul_list(removals + additions))
        return unwritten

    def _check_out_submodule(
        self, path: str, commit: str, original: Path, common_dir: Path
    ) -> list[str]:
        """Check a submodule out, unless the user has never fetched it."""
        candidates = (
            original / path / ".git",  # Git follows this if it is a file that names the folder.
            self._source_dir / "modules" / path,
            common_dir / "modules" / path,
        )
        git_dir = next(filter(Path.exists, candidates), None)
        if git_dir is None:
            return []
        submodule = BorrowingRepository(git_dir, self._root / path, with_remotes=self._with_remotes)
        if submodule._in_source("cat-file", "-e", commit, check=False).code:
            raise TreadleError(
                f"the submodule {path} lacks the commit {commit[:10]}",
                f"Run: git -C {original / path} fetch",
            )
        inner = submodule.check_out(commit, commit, {}, original / path)
        return [path, *(f"{path}/{name}" for name in inner)]


def _config_section(row: str) -> str:
    """Return the lines of a configuration file for one row of `git config -z`."""

    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'

    key, has_value, value = row.partition("\n")
    section, _, name = key.rpartition(".")
    section, _, subsection = section.partition(".")
    header = f"{section} {quoted(subsection)}" if subsection else section
    return f"[{header}]\n\t{name} = {quoted(value) if has_value else 'true'}\n"


def _require_inside(path: str) -> None:
    if {"", ".", "..", ".git"}.intersection(path.lower().split("/")):
        raise TreadleError(f'"{path}" is not the path of a file in the project')


def _write(root: Path, path: str, content: bytes) -> None:
    """Write a regular file in place of whatever is in its way, without following a link."""
    if blocking := disk.blocking_parent(root, path):
        (root / blocking).unlink()
    if disk.is_folder(root / path):
        disk.remove_folder(root / path)
    disk.make_folders(root, path, {})
    old = disk.status(root / path)
    mode = old.st_mode if old and stat.S_ISREG(old.st_mode) else stat.S_IFREG | 0o644
    disk.install(root / path, content, mode)
