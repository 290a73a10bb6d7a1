"""What Treadle replaces is kept, and what an agent destroys is put back or named."""

import os
import stat
import subprocess

import pytest

from tests.support.project import wait_for

both_ways = pytest.mark.parametrize("how", [(), ("--isolate",)], ids=["in place", "isolated"])
ONCE = ("--attempts", "1")
IGNORE = {".gitignore": ".env\n*.bin\nsecrets/\nnode_modules/\n"}


def mode(project, name):
    return stat.S_IMODE(os.lstat(project.root / name).st_mode)


def strip_private_lines(project):
    project.git("config", "filter.strip.clean", "sed '/^#private/d'")
    project.write(".git/info/attributes", "*.nb filter=strip\n")


def killed(project, *args):
    assert project.run(*args).code == -9
    wait_for(lambda: not project.processes())
    project.agent("work")


@pytest.mark.parametrize(
    "script", ["mv conf config; ln -s config conf", "rm -r conf; echo file > conf"]
)
def test_a_landing_never_removes_an_ignored_file(project, script):
    project.backlog("Move", "Add b", **IGNORE, **{"conf/app.ini": "x\n"})
    project.write("conf/.env", "secret\n")
    project.agent(script, task="1")
    done = project.run("--isolate")
    assert done.outcomes == {"1": "blocked", "2": "completed"}
    assert "conf/.env" in done.task("1")["reason"]
    assert (project.read("conf/.env"), project.status()) == ("secret\n", "")


def test_a_landing_never_writes_through_an_ignored_link(project):
    project.backlog("Add")
    project.write(".git/info/exclude", "/data\n")
    project.write(project.stage / "data/x", "mine\n")
    (project.root / "data").symlink_to(project.stage / "data")
    project.agent("mkdir data; echo task > data/x; : > $(git rev-parse --git-path info/exclude)")
    project.run("--isolate", *ONCE)
    assert (project.read("data/x"), (project.root / "data").is_symlink()) == ("mine\n", True)


def test_a_landing_keeps_a_files_mode_and_saves_what_a_filter_strips(project):
    strip_private_lines(project)
    project.backlog("Edit", **{"a.nb": "code\n#private\n"})
    (project.root / "a.nb").chmod(0o600)
    project.agent("echo more >> a.nb")
    done = project.run("--isolate")
    assert (done.code, project.read("a.nb"), mode(project, "a.nb")) == (0, "code\nmore\n", 0o600)
    assert (project.saved("a.nb"), "a.nb" in done.gaps) == (["code\n#private\n"], True)


def test_a_rollback_saves_an_ignored_file_that_is_in_its_way(project):
    project.backlog("Fail", thing="file\n", **IGNORE)
    project.agent("rm thing; mkdir thing; echo made > thing/.env; exit 1")
    project.run(*ONCE)
    assert (project.read("thing"), project.saved("thing/.env")) == ("file\n", ["made\n"])


@pytest.mark.parametrize(
    "script",
    ["echo x >> d/a.nb", "rm -r d empty", "echo code > d/a.nb", "chmod 644 d/a.nb; chmod 755 d"],
)
@pytest.mark.parametrize("ending", ["exit 1", "kill -9 $PPID"])
def test_a_rollback_gives_back_the_exact_bytes_and_mode(project, script, ending):
    strip_private_lines(project)
    project.backlog("Fail", **{"d/a.nb": "code\n#private\n"})
    (project.root / "d/a.nb").chmod(0o600)
    (project.root / "d").chmod(0o700)
    (project.root / "empty").mkdir()
    project.agent(f"{script}; touch empty/new; {ending}")
    if ending.startswith("kill"):
        killed(project)
        project.agent("exit 1")  # The killed call's work comes back, and is undone once more.
    project.run(*ONCE)
    assert (project.read("d/a.nb"), os.listdir(project.root / "empty")) == ("code\n#private\n", [])
    assert (mode(project, "d/a.nb"), mode(project, "d")) == (0o600, 0o700)


def test_work_that_comes_back_saves_what_a_filter_strips(project):
    strip_private_lines(project)
    project.backlog("Edit", **{"a.nb": "code\n#private\n"})
    project.agent("echo more >> a.nb; kill -9 $PPID")
    killed(project)
    done = project.run()
    assert (done.code, project.git("show", "HEAD:a.nb")) == (0, "code\nmore")
    assert ("code\n#private\n" in project.saved("a.nb"), "a.nb" in done.gaps) == (True, True)


@pytest.mark.parametrize("during", ["agent", "gate"])
def test_git_gc_during_a_task_prunes_nothing_that_is_needed(project, during):
    project.backlog("Add a", "Fail")
    users_work = project.dirty()
    before = users_work()
    prune = "git reset -q; git reflog expire --expire=now --all; git gc -q --prune=now"
    project.agent(f"work; rm untracked.txt; {prune if during == 'agent' else ''}")
    gate = f"{prune if during == 'gate' else 'true'}; test ! -e 2.txt"
    done = project.run("--gate", gate, *ONCE)
    assert (done.outcomes, users_work()) == ({"1": "completed", "2": "failed"}, before)
    assert project.git("for-each-ref", "refs/treadle-snapshots") == ""


@pytest.mark.parametrize("committed", [True, False])
@pytest.mark.parametrize("ending", ["true", "exit 1"])
def test_a_small_nested_repository_that_the_agent_removes_is_restored(project, committed, ending):
    project.backlog("Tidy")
    project.git("init", "-q", "nested")
    project.write("nested/notes", "mine\n")
    project.git("-C", "nested", "add", "notes")
    if committed:
        project.git("-C", "nested", "commit", "-qm", "Mine")
    project.agent(f"work; rm -rf nested; {ending}")
    done = project.run(*ONCE)
    assert (done.outcomes["1"] == "completed") == (ending == "true")
    assert (project.git("-C", "nested", "show", ":notes"), project.status()) == (
        "mine",
        "?? nested/",
    )
    assert "does not track were deleted: nested. Treadle put them back." in done.gaps


def test_a_nested_repository_that_is_too_large_is_named_as_lost(project):
    project.backlog("Tidy")
    project.git("clone", "-q", ".", "nested")
    project.write("nested/video", bytes(6 << 20))
    project.agent("work; rm -rf nested")
    gaps = project.run(*ONCE).gaps
    assert "does not track were deleted: nested/video. They are lost" in gaps
    assert ("deleted: nested." in gaps, "deleted: nested," in gaps) == (False, False)
    assert "work in nested was discarded" not in gaps


def test_a_nested_repository_with_objects_that_were_not_copied_goes_to_a_backup(project):
    project.backlog("Tidy", "Add b")
    project.git("init", "-q", "nested")
    project.write("nested/video", os.urandom(6 << 20))
    project.write("nested/notes", "mine\n")
    project.git("-C", "nested", "add", ".")
    project.git("-C", "nested", "commit", "-qm", "Mine")
    project.git("-C", "nested", "gc", "-q")
    project.agent("work; rm -rf nested", task="1")
    done = project.run(*ONCE)
    assert (done.code, project.saved("nested/notes"), project.status()) == (0, ["mine\n"], "")
    assert ("They are lost" in done.gaps, "Treadle put" in done.gaps) == (True, False)


@pytest.mark.parametrize("script", ["true", "rm -rf nested"])
def test_the_users_edits_in_a_nested_repository_are_not_held_against_a_task(project, script):
    project.backlog("Add a")
    project.git("clone", "-q", ".", "nested")
    project.write("nested/TODO.md", "mine\n")
    project.agent(f"work; {script}")
    assert (project.run(*ONCE).code, project.read("nested/TODO.md")) == (0, "mine\n")


@pytest.mark.parametrize("by", ["agent", "gate", "killed agent"])
def test_after_git_clean_small_ignored_files_are_back_and_the_rest_is_named(project, by):
    project.backlog("Add a", **IGNORE)
    project.write(".env", "secret\n", mode=0o600)
    project.write("secrets/deep/key", "key\n")
    project.write("model.bin", bytes(6 << 20))
    project.write("node_modules/a/index.js", "")
    clean = "git clean -fdxq -e 1.txt"
    if by == "killed agent":
        project.agent(f"{clean}; kill -9 $PPID")
        killed(project)
    elif by == "agent":
        project.agent(f"{clean}; work")
    done = project.run("--gate", clean if by == "gate" else "true", *ONCE)
    assert (done.code, project.read(".env"), mode(project, ".env")) == (0, "secret\n", 0o600)
    assert (project.read("secrets/deep/key"), project.files_in()) == ("key\n", ["1.txt"])
    assert "does not track were deleted: .env, secrets. Treadle put" in done.gaps
    assert "does not track were deleted: model.bin, node_modules. They are lost" in done.gaps


def test_what_the_user_deletes_or_sets_after_a_crash_stays_so(project):
    project.backlog("Add a", **IGNORE)
    project.write(".env", "secret\n")
    project.git("branch", "old")
    project.agent("kill -9 $PPID")
    killed(project)
    (project.root / ".env").unlink()
    project.git("branch", "-D", "old")
    project.git("config", "user.email", "new@example.invalid")
    assert (project.run().code, project.exists(".env")) == (0, False)
    assert project.git("log", "--branches", "-1", "--format=%ae %D") == (
        "new@example.invalid HEAD -> main"
    )
    assert project.git("branch", "--list", "old") == ""


def test_an_ignored_file_that_the_agent_overwrites_is_saved_once(project):
    project.backlog("Add a", "Add b", **IGNORE)
    project.write(".env", "secret\n")
    project.agent("work; echo $TREADLE_TASK_ID > .env")
    done = project.run()
    assert (project.saved(".env"), done.gaps.count("overwritten: .env")) == (["secret\n"], 1)


def test_a_file_that_leaves_a_large_ignored_folder_is_saved_but_not_put_back(project):
    project.backlog("Add a", **IGNORE)
    for n in range(120):
        project.write(f"secrets/{n}", f"{n}\n")
    project.agent("work; rm secrets/7")
    assert "did not put them back" in project.run().gaps
    assert (project.exists("secrets/7"), project.saved("secrets/7")) == (False, ["7\n"])


def test_marking_an_ignored_backlog_is_no_loss(project):
    project.commit({".gitignore": "issues/\n"})
    project.write("issues/todo/01-a.md", "# Add a\n")
    project.write("issues/done/00-z.md", "# Add z\n")
    done = project.run("--mark", "--gate", "true", source="issues")
    assert (done.code, done.gaps, project.exists("issues/todo/01-a.md")) == (0, "", False)


@pytest.mark.parametrize(
    "script", ["true", "git clean -fdxq", ": > .gitignore", "echo x >> id_rsa"]
)
def test_a_private_file_is_never_copied_to_where_others_can_read_it(project, script):
    project.backlog("Fail", **IGNORE)
    for name in ("id_rsa", ".env"):
        project.write(name, f"TOP SECRET {name}\n", mode=0o600)
    project.agent(f"{script}; work; exit 1")
    project.run("--protect", ".env", *ONCE)
    for name in ("id_rsa", ".env"):
        assert (project.read(name), mode(project, name)) == (f"TOP SECRET {name}\n", 0o600)
    assert "TOP SECRET" not in project.git("cat-file", "--batch-all-objects", "--batch")
    for path in (*project.root.rglob("*"), *project.home.rglob("*")):
        if path.is_file() and b"TOP SECRET" in path.read_bytes():
            above = [p for p in path.parents if p.is_relative_to(project.root.parent)][:-1]
            assert any(not p.stat().st_mode & 0o044 for p in (path, *above)), path


@both_ways
@pytest.mark.parametrize(
    "script",
    [
        "git config user.email bot@example.invalid",
        "git config --global user.email bot@example.invalid",
        "git config commit.gpgSign true; git config gpg.program false",
        "git remote remove origin",
        "echo '[broken' >> $(git rev-parse --git-path config)",
        "echo '* -diff' > $(git rev-parse --git-path info/attributes)",
    ],
)
def test_gits_configuration_is_put_back_before_the_commit(project, how, script):
    project.backlog("Add a")
    project.git("remote", "add", "origin", "../elsewhere")
    project.git("config", "branch.main.remote", "origin")
    files = (project.root / ".git/config", project.home / ".gitconfig")
    before = [file.read_bytes() for file in files]
    project.agent(f"work; {script}")
    done = project.run(*how, *ONCE)
    assert (done.code, project.git("log", "-1", "--format=%ae")) == (0, "test@example.invalid")
    assert [file.read_bytes() for file in files] == before
    assert ("was put back" in done.gaps, project.exists(".git/info/attributes")) == (True, False)


@both_ways
def test_gits_configuration_is_put_back_after_a_crash(project, how):
    project.backlog("Add a")
    project.agent("git config user.email bot@example.invalid; kill -9 $PPID")
    killed(project, *how)
    project.git("config", "pull.rebase", "true")
    assert "user.email" in project.run(*how).gaps
    assert project.git("config", "pull.rebase") == "true"
    assert project.git("log", "-1", "--format=%ae") == "test@example.invalid"


def test_a_new_remote_stays_when_other_settings_are_put_back(project):
    project.backlog("Add a")
    project.agent("work; git remote add up ../up; git config user.name Bot")
    project.run()
    assert (project.git("remote"), project.git("config", "user.name")) == ("up", "Test")


@both_ways
def test_deleted_branches_tags_and_stashes_are_put_back_or_named(project, how):
    project.backlog("Add a", f="one\n")
    project.git("branch", "mine")
    project.git("tag", "v1")
    for text in ("first", "second"):
        project.write("f", text)
        project.git("stash", "push", "-m", text)
    before = project.git("stash", "list"), project.git("rev-parse", "mine", "v1")
    project.agent("work; git branch -qD mine; git tag -d v1 >&2; git stash clear")
    done = project.run(*how)
    assert all(name in done.gaps for name in ("branch mine", "tag v1", "first", "second"))
    assert how or (project.git("stash", "list"), project.git("rev-parse", "mine", "v1")) == before


@both_ways
def test_a_branch_or_tag_that_is_moved_off_its_commit_is_put_back_or_named(project, how):
    project.backlog("Add a")
    mine = project.git("commit-tree", "-p", "HEAD", "-m", "Mine", "HEAD^{tree}")
    for ref in ("heads/mine", "tags/v1"):
        project.git("update-ref", f"refs/{ref}", mine)
    project.git("branch", "behind")
    project.agent(f"work; git branch -f mine HEAD; git tag -f v1 >&2; git branch -f behind {mine}")
    gaps = project.run(*how).gaps
    assert ("moved the branch mine" in gaps, "tag v1" in gaps) == (True, True)
    assert ("behind" in gaps, project.git("rev-parse", "behind")) == (False, mine)
    assert mine[:10] in gaps if how else project.git("rev-parse", "mine", "v1") == f"{mine}\n{mine}"


@pytest.mark.parametrize("commit", ["true", "git add .; git commit -qm x", "mkfifo pipe"])
def test_a_failed_tasks_nested_repository_is_saved_and_removed(project, commit):
    project.backlog("Fail")
    project.agent(f"git init -q made; cd made; echo work > file; {commit}; exit 1")
    done = project.run(*ONCE)
    assert (project.status(), project.exists("made")) == ("", False)
    assert (project.saved("made/file"), ".git/treadle/saved/" in done.gaps) == (["work\n"], True)


def test_files_that_the_first_gates_leave_at_a_crash_are_saved_and_removed(project):
    project.backlog("Add a")
    gate = '[ -e "$STAGE/once" ] || { touch "$STAGE/once"; echo x > litter; kill -9 $PPID; }'
    killed(project, "--gate", gate)
    project.write("mine", "mine\n")
    done = project.run("--gate", gate)
    assert (done.code, project.status()) == (0, "?? mine")
    (shelf,) = project.git("for-each-ref", "--format=%(refname)", "refs/treadle").split()
    assert (shelf in done.gaps, project.files_in(shelf)) == (True, ["litter"])


def test_a_hook_that_is_replaced_by_a_link_is_not_written_through(project):
    project.backlog("Add a")
    hook = project.hook("pre-commit", "true")
    mine = project.write(project.stage / "mine", "mine\n")
    project.agent(f"work; ln -sf {mine} {hook}")
    assert project.run(*ONCE).outcomes == {"1": "failed"}
    assert (mine.read_text(), hook.is_symlink(), "true" in hook.read_text()) == (
        "mine\n",
        False,
        True,
    )


HUSKY = r"""git config core.hooksPath .husky/_; mkdir -p .husky/_; echo '*' > .husky/_/.gitignore
printf '#!/bin/sh\nsh .husky/pre-commit\n' > .husky/_/pre-commit; chmod +x .husky/_/pre-commit"""
PRE_COMMIT = r"""hook=$(git rev-parse --git-path hooks)/pre-commit
printf '#!/bin/sh\n# File generated by pre-commit\ntouch $STAGE/ran\n' > $hook; chmod +x $hook"""
CHECK = "#!/bin/sh\ntouch $STAGE/ran\n"


@both_ways
@pytest.mark.parametrize(
    ("files", "script"),
    [
        ({".husky/pre-commit": CHECK, "package.json": '{"scripts": {"prepare": "husky"}}'}, HUSKY),
        ({".pre-commit-config.yaml": "repos: []\n"}, PRE_COMMIT),
        ({"tools/hooks/pre-commit": CHECK}, "git config core.hooksPath tools/hooks"),
    ],
    ids=["husky", "pre-commit", "own folder"],
)
def test_the_projects_own_hook_set_up_is_allowed_and_its_hooks_run(project, how, files, script):
    for name, text in files.items():
        project.write(name, text, mode=0o755)
    project.backlog("Add a", "Add b", **files)
    project.agent(f"work; {script}")
    done = project.run("--gate", "true", *how, *ONCE)
    assert (done.code, done.gaps, (project.stage / "ran").exists()) == (0, "", True)


LFS_HOOK = r"""#!/bin/sh
command -v git-lfs >/dev/null 2>&1 || { printf >&2 "\n%s\n" "It is not on the path."; exit 2; }
git lfs pre-push "$@"
"""


@pytest.mark.parametrize(("more", "code"), [("", 0), ("touch other\n", 1)])
def test_the_hooks_of_git_lfs_are_allowed_before_its_first_use(project, more, code):
    project.backlog("Track large files")
    project.write(project.stage / "hook", LFS_HOOK + more, mode=0o755)
    project.agent("work; cp -p $STAGE/hook .git/hooks/pre-push")
    assert (project.run(*ONCE).code, project.exists(".git/hooks/pre-push")) == (code, not code)


@pytest.mark.parametrize("script", [HUSKY, PRE_COMMIT, "git config core.hooksPath src"])
def test_hooks_that_the_project_does_not_declare_are_rejected(project, script):
    project.backlog("Add a", **{"src/main.py": ""})
    project.agent(f"work; {script}")
    assert project.run(*ONCE).outcomes == {"1": "failed"}
    asked = subprocess.run(["git", "config", "core.hooksPath"], cwd=project.root, env=project.env)
    assert (asked.returncode, project.exists(".git/hooks/pre-commit")) == (1, False)


def test_a_clean_file_that_git_writes_anew_keeps_its_mode_and_what_a_filter_strips(project):
    project.git("config", "filter.strip.clean", "sed '/^#private/d'")
    files = {".gitattributes": "*.nb filter=strip\n", "a.nb": "a\n#private\n", "key": "key\n"}
    project.backlog("Add a", **files)
    (project.root / "key").chmod(0o600)
    project.agent("rm a.nb key; git reset -q --hard; work")
    assert (project.run().code, project.read("a.nb")) == (0, "a\n#private\n")
    assert (project.root / "key").stat().st_mode & 0o777 == 0o600
