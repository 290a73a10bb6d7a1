"""Random working trees meet random agents. SEEDS=500 tries more of them."""

import os
import random
import shutil
import stat

import pytest

from tests.support.sampling import THOROUGH

SEEDS = int(os.environ.get("SEEDS", 24 if THOROUGH else 12))
BODY = "".join(f"line {n}\n" for n in range(12))
FOLDERS = ("", "a/", "a/deep/", "b/", "far/")
"""A sparse checkout leaves out the last."""
PRIVATE = "#private\n"
"""The clean filter of *.nb files strips this line."""
SIDE_EFFECTS = (
    "git add --sparse -A",
    "git add --sparse -A; git commit -qm Mine",
    "git gc -q --prune=now",
    "git config user.email bot@example.invalid",
)
BEFORE_THE_WORK = (
    "git clean -ffdxq",
    "git stash -qu",
    "git reset -q --hard",
    "git stash -q; git stash pop -q",
    "git reset -q; git gc -q --prune=now",
    "rm -rf nested",
)


class UsersTree:
    """A repository, with a record of which files hold work of the user's."""

    def __init__(self, project, dice):
        self.project, self.dice = project, dice
        self.tracked = [
            f"{dice.choice(FOLDERS)}f {n}.{dice.choice(['txt', 'txt', 'nb', 'dos'])}"
            for n in range(10)
        ]
        self.edited, self.others = set(), set()
        self._commit()
        for name in self.tracked:
            if project.exists(name):
                self._work_on(name)
        self._add_untracked()

    def _commit(self):
        project, dice = self.project, self.dice
        project.git("config", "filter.strip.clean", "sed '/^#private/d'")
        project.git("config", "core.autocrlf", dice.choice(["false", "input", "true"]))
        project.write(".gitattributes", "*.nb filter=strip\n*.dos text\n")
        project.write(".gitignore", "*.key\nlocal/\n")
        project.write("TODO.md", "- [ ] **#1** Change things\n")
        for name in self.tracked:
            project.write(name, BODY, mode=dice.choice([0o644, 0o755]))
        os.symlink("TODO.md", project.root / "link")
        project.commit()
        if dice.random() < 0.3:
            index = dice.choice(["--sparse-index", "--no-sparse-index"])
            project.git("sparse-checkout", "set", "--cone", index, "a", "b")

    def _work_on(self, name):
        project, dice = self.project, self.dice
        path = project.root / name

        def write(text):
            text = text + PRIVATE if name.endswith(".nb") else text
            path.write_bytes(text.replace("\n", "\r\n" if name.endswith(".dos") else "\n").encode())

        write(BODY)
        project.git("add", "--", name)
        state = dice.choice(["clean"] * 4 + ["staged", "unstaged", "both", "deleted", "flagged"])
        if state in ("staged", "both"):
            write("staged\n" + BODY)
            project.git("add", "--", name)
        if state in ("unstaged", "both", "flagged"):
            write("mine\n" + BODY)
        if state == "flagged":
            flag = dice.choice(["--skip-worktree", "--assume-unchanged"])
            sparse = project.exists(".git/info/sparse-checkout")  # git then manages that flag.
            project.git("update-index", "--assume-unchanged" if sparse else flag, "--", name)
        path.chmod(path.stat().st_mode & dice.choice([0o777, 0o777, 0o750, 0o700]))
        if state == "deleted":
            path.unlink()
        if state != "clean":
            self.edited.add(name)

    def _add_untracked(self):
        project, dice = self.project, self.dice
        for name in ("notes", "id.key", "local/db", "draft.nb"):
            if dice.random() < 0.7:
                path = dice.choice(FOLDERS[:-1]) + name
                project.write(path, f"{name} of the user\n{PRIVATE}", dice.choice([0o644, 0o600]))
                self.others.add(path)
        if dice.random() < 0.3:
            project.write("soon", "soon\n")
            project.git("add", "-N", "soon")
        if dice.random() < 0.3:
            os.symlink("nowhere", project.root / "dangling")
        if dice.random() < 0.5:
            project.write("nested/file", "nested work\n")
            project.git("init", "-q", "nested")
            if dice.random() < 0.7:
                project.git("-C", "nested", "add", ".")
                project.git("-C", "nested", "commit", "-qm", "Nested")
                project.write(f"nested/{dice.choice(['file', 'new'])}", "nested work\n" * 2)
        if project.exists("b"):
            (project.root / "b").chmod(dice.choice([0o755, 0o700]))


class AgentsChange:
    """A script, and the paths that it means to change."""

    def __init__(self, tree, dice):
        self.touched = {"new.txt"}
        lines = []
        if dice.random() < 0.5:
            lines.append(dice.choice(BEFORE_THE_WORK))
        lines.append("echo new > new.txt")
        on_disk = [
            name
            for name in tree.tracked
            if not name.startswith("far/") or tree.project.exists(name)
        ]
        for name in dice.sample(on_disk, min(len(on_disk), dice.randint(0, 3))):
            lines.append(self._change(name, dice))
        if dice.random() < 0.3:
            lines.append("mkdir -p far; echo new > far/new.txt")
            self.touched.add("far/new.txt")
        if dice.random() < 0.2:
            lines.append("ln -sfn new.txt link")
            self.touched.add("link")
        if dice.random() < 0.15:
            lines.append("rm -rf a/deep; mkdir -p a; echo new > a/deep")
            inside = [name for name in (*tree.tracked, *tree.others) if name.startswith("a/deep/")]
            self.touched |= {"a/deep", *inside}
        if dice.random() < 0.5:
            lines.append(dice.choice(SIDE_EFFECTS))
        self.script = "\n".join(lines)

    def _change(self, name, dice):
        self.touched.add(name)
        kind = dice.choice(["edit", "edit", "edit", "delete", "rename", "chmod", "link", "folder"])
        if kind == "rename":
            self.touched.add(f"{name}.moved")
        if kind == "folder":
            self.touched.add(f"{name}/inner")
        return {
            "edit": 'sed \'s/^line 6/task/\' "$F" > t && cat t > "$F"; rm t',
            "delete": 'rm -f "$F"',
            "rename": 'mv "$F" "$F.moved"',
            "chmod": 'if [ -x "$F" ]; then chmod a-x "$F"; else chmod u+x "$F"; fi',
            "link": 'ln -sf elsewhere "$F"',
            "folder": 'rm -f "$F"; mkdir -p "$F"; echo new > "$F/inner"',
        }[kind].replace("$F", name)


def files_of(root):
    """The mode and content of all that is under `root`, but for the outer .git."""
    found = {}
    for path in root.rglob("*"):
        name, mode = str(path.relative_to(root)), path.lstat().st_mode
        if name.split("/")[0] != ".git" and name != "nested/.git/index":
            content = (
                os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
            )
            found[name] = (oct(mode), content)
    return found


def index_of(project):
    rows = project.git("ls-files", "-svz").split("\0")[:-1]
    return {row.partition("\t")[2]: row.partition("\t")[0] for row in rows}


def as_git_stores(name, seen):
    """The mode and text that a commit should have for a file, less the user's first line."""
    if seen is None or stat.S_ISDIR(mode := int(seen[0], 8)):
        return None
    if stat.S_ISLNK(mode):
        return "120000", seen[1]
    text = seen[1].decode().replace("\r\n", "\n").replace(PRIVATE, "")
    text = text.removeprefix("mine\n").removeprefix("staged\n")
    return "100755" if mode & stat.S_IXUSR else "100644", text.rstrip("\n")


def in_commit(project, name):
    row = project.git("ls-tree", "HEAD", "--", name).split()
    if not row or row[1] == "tree":
        return None
    text = project.git("cat-file", "-p", row[2]).replace("\r\n", "\n").replace(PRIVATE, "")
    return row[0], text.removesuffix(PRIVATE.strip()).rstrip("\r\n")


@pytest.mark.parametrize("green", [True, False], ids=["green", "red"])
@pytest.mark.parametrize("isolated", [False, True], ids=["in place", "isolated"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_users_work_is_as_it_was_and_what_landed_is_what_the_gate_saw(
    project, seed, isolated, green
):
    dice = random.Random(f"{seed} {isolated} {green}")
    tree = UsersTree(project, dice)
    change = AgentsChange(tree, dice)
    print(change.script, project.status(), sep="\n\n")
    project.agent(change.script)
    files, index = files_of(project.root), index_of(project)
    head, config = project.git("rev-parse", "HEAD"), project.read(".git/config")
    seen = project.stage / "seen"
    gate = f"[ ! -e new.txt ] || {{ rm -rf {seen}; cp -Rp . {seen}; {str(green).lower()}; }}"

    done = project.run("--gate", gate, "--attempts", "1", *(["--isolate"] if isolated else []))

    task = done.task("1")
    print(task["reason"], done.gaps, sep="\n")
    assert done.code in (0, 1)
    assert project.read(".git/config") == config
    assert project.git("fsck", "--connectivity-only", "--no-dangling") == ""
    meets_the_user = change.touched & (tree.edited | tree.others)
    if green and not meets_the_user:
        assert task["outcome"] == "completed"
    if task["outcome"] != "completed":
        assert project.git("rev-parse", "HEAD") == head
        assert (files_of(project.root), index_of(project)) == (files, index)
        return

    def untouched(entries):
        return {name: value for name, value in entries.items() if name not in change.touched}

    assert green
    after = untouched(files_of(project.root))
    for listing, other in ((after, files), (files, dict(after))):  # Folders come and go with files.
        for name in listing.keys() - other.keys():
            if any(path.startswith(f"{name}/") for path in change.touched):
                del listing[name]
    assert (after, untouched(index_of(project))) == (untouched(files), untouched(index))
    assert set(project.files_in()) <= change.touched
    shutil.rmtree(seen / ".git", ignore_errors=True)
    checked, now = files_of(seen), files_of(project.root)
    for name in change.touched - tree.others:
        if name not in tree.edited or name in project.files_in():
            assert in_commit(project, name) == as_git_stores(name, checked.get(name)), name
            assert in_commit(project, name) == as_git_stores(name, now.get(name)), name
    for name in index.keys() & index_of(project).keys():
        assert index_of(project)[name][0] == index[name][0], f"the flag of {name}"
