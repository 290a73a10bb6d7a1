"""A second folder holds another version of the project, and leaves the user's own alone."""

import os
import stat
import subprocess
import sys
import tempfile

import pytest

from treadle.core.errors import TreadleError
from treadle.wiring.workspaces import second_folders_of
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.second_folder import ignored_copies


def stamps(folder):
    return {path: path.lstat().st_ctime_ns for path in folder.rglob("*")}


def open_commit(root, commit="HEAD", replaced=None):
    folders = second_folders_of(Repository.find(root))
    return folders.open(commit, commit, replaced=replaced or {}, without=(), gates=())


def test_git_works_in_the_folder_and_the_repository_is_untouched(project, tree):
    project.commit({"a.txt": "one\n"})
    project.git("tag", "-a", "v1", "-m", "One")
    project.commit({"a.txt": "two\n"})
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        project.hook(hook, f"touch {project.root}/hook-ran")
    before = stamps(project.root)
    with open_commit(project.root, "HEAD~") as folder:
        assert not folder.root.is_relative_to(project.root)
        assert (folder.root / "a.txt").read_text() == "one\n"
        assert tree.sh("git status --porcelain; git describe", folder) == "v1"
        tree.sh("echo x > a.txt; git commit -qam x; git tag v2; git gc -q", folder)
    assert stamps(project.root) == before
    assert not folder.root.parent.exists()


def test_a_snapshot_shows_as_a_change_to_head(project, tree):
    project.commit({"a.txt": "one\n"})
    tree.begin()
    project.write("new.txt", "new\n")
    with tree.open() as folder:
        assert tree.sh("git diff HEAD --name-only", folder) == "new.txt"
        assert "new.txt" in tree.sh("git ls-files", folder).split()


def test_a_repository_without_a_commit(project, tree):
    project.git("checkout", "-q", "--orphan", "fresh")
    tree.begin()
    project.write("new.txt", "new\n")
    with tree.open(replaced={"b.txt": b"b"}) as folder:
        assert tree.sh("git status --porcelain new.txt b.txt", folder) == "A  new.txt\n?? b.txt"


@pytest.mark.parametrize(
    "command",
    [
        'git clone -q --depth 1 "file://$PWD" ../other',
        "git worktree add -q --detach ../other",
        "git clone -q . ../other && git -C ../other sparse-checkout set elsewhere",
        "git init -q --object-format=sha256 ../other && cp -r src ../other && cd ../other"
        " && git add . && git -c user.name=A -c user.email=a@example.com commit -qm Second",
    ],
    ids=["shallow", "worktree", "sparse", "sha256"],
)
def test_other_kinds_of_repository(project, tree, command):
    project.commit({"src/a.txt": "one\n", "src/b.txt": ""})
    project.commit({"src/a.txt": "two\n"}, "Second")
    tree.sh(command)
    with open_commit(project.root.parent / "other", replaced={"src/b.txt": None}) as folder:
        assert tree.sh("cat src/*; git status --porcelain", folder) == "two\nD  src/b.txt"
        assert tree.sh("git log --format=%s", folder).startswith("Second")


def test_filters_apply_to_replaced_files_too(project, tree):
    project.git("config", "filter.case.clean", 'tr "A-Z" "a-z"')
    project.git("config", "filter.case.smudge", 'tr "a-z" "A-Z"')
    project.write("run.up", "OLD\n", 0o755)
    project.commit({".gitattributes": "*.up filter=case\n", "a.up": "TEXT\n", "run.up": "OLD\n"})
    tree.begin()
    (project.root / "run.up").unlink()
    with tree.open(replaced={"run.up": b"old\n"}) as folder:
        assert tree.sh("touch *.up; cat *.up; git status --porcelain", folder) == "TEXT\nOLD"
        assert os.access(folder.root / "run.up", os.X_OK)


def test_submodules_have_their_content_and_ignored_files(project, tree):
    project.commit({"a.txt": "one\n", ".gitignore": "*.gen\n"})
    tree.sh(
        "git clone -q . ../lib && git -c protocol.file.allow=always submodule add -q ../lib lib"
    )
    project.write("lib/x.gen", "made\n")
    project.commit()
    with open_commit(project.root) as folder:
        assert tree.sh("cat lib/a.txt lib/x.gen; git status --porcelain", folder) == "one\nmade"
    tree.sh("rm lib/x.gen; git rm -q lib")
    with open_commit(project.root) as folder:
        assert tree.sh("cat lib/a.txt", folder) == "one"


def test_a_replaced_file_is_never_written_through_a_link(project, tree, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").write_text("mine")
    (project.root / "folder").symlink_to(outside)
    (project.root / "link").symlink_to(outside / "file")
    (project.root / "other").symlink_to(outside)
    project.commit({"was/a/folder": ""})
    replaced = {"folder/file": b"1", "link": b"2", "other/file": None, "was": b"3"}
    with open_commit(project.root, replaced=replaced) as folder:
        assert tree.sh("cat folder/file link was", folder) == "123"
    assert [file.read_text() for file in outside.iterdir()] == ["mine"]
    with (
        pytest.raises(TreadleError, match="not the path of a file"),
        open_commit(project.root, replaced={"../x": b""}),
    ):
        pass


def test_ignored_files_are_copied_as_they_were_before_the_task(project, tree, monkeypatch):
    monkeypatch.setattr(ignored_copies, "MAX_FILE_BYTES", 10_000)
    project.commit({".gitignore": ".env\ngen/\n*.log\ntarget/\n", "Cargo.toml": ""})
    project.write(".env", "KEY=old\n", 0o600)
    for name in ("gen/api.py", "gen/__pycache__/api.pyc", "run.log", "target/debug/app"):
        project.write(name, "x")
    project.write("gen/huge", "x" * 20_000)
    tree.begin()
    project.write(".env", "KEY=new\n")
    project.write("gen/made.py", "x")
    with tree.open(without=[".env", "gen/made.py"]) as folder:
        assert tree.sh("git ls-files -o; cat .env", folder) == ".env\ngen/api.py\nKEY=old"
        assert stat.S_IMODE(folder.root.parent.stat().st_mode) == 0o700
        assert stat.S_IMODE((folder.root / ".env").stat().st_mode) == 0o600
        tree.sh("echo changed > gen/api.py; chmod 000 gen", folder)
    assert project.read("gen/api.py") == "x"
    assert not folder.root.exists()


def test_the_folder_of_a_killed_process_is_removed_and_one_in_use_stays(project, tree):
    project.commit({"a.txt": ""})
    script = (
        "import os, pathlib; from treadle.workspaces.files.own_folders import temporary_folder\n"
        "with temporary_folder(pathlib.Path.cwd()) as path: print(path, flush=True); os._exit(0)"
    )
    with open_commit(project.root) as in_use:
        env = {**os.environ, "TMPDIR": tempfile.gettempdir()}
        command = [sys.executable, "-c", script]
        left = subprocess.check_output(command, cwd=project.root, env=env, text=True).strip()
        assert os.path.isdir(left)
        with open_commit(project.root):
            assert not os.path.exists(left)
            assert (in_use.root / "a.txt").exists()


def test_a_missing_tree_is_an_error_that_leaves_nothing(project, tree):
    project.commit({"a.txt": ""})
    tree.begin()
    with pytest.raises(TreadleError, match="read-tree"), tree.open("1" * 40):
        pass
    assert os.listdir(f"{tempfile.gettempdir()}/treadle-{os.getuid()}/second") == ["listing"]


def test_the_tree_to_commit_lacks_the_users_work(project, tree):
    lines = "a\n1\n2\n3\n4\nz\n"
    project.commit({"shared.txt": lines})
    tree.begin()
    project.write("task.txt", "task\n")
    snapshot = tree.capture()
    assert tree.folders.tree_to_commit(tree.base, snapshot) == snapshot

    project.write("shared.txt", lines.replace("a", "user"))
    tree.begin()
    project.write("shared.txt", lines.replace("a", "user").replace("z", "task"))
    to_commit = tree.folders.tree_to_commit(tree.base, tree.capture())
    assert tree.sh(f"git diff --name-only HEAD {to_commit}") == "shared.txt"
    assert tree.sh(f"git show {to_commit}:shared.txt") == lines.replace("z", "task").strip()

    project.write("shared.txt", lines.replace("a", "overwritten"))
    assert tree.folders.tree_to_commit(tree.base, tree.capture()) == ""
