"""What becomes of the user's ignored files when an agent deletes, moves, copies or opens them."""

import os
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest

from tests.support.project import wait_for

both_ways = pytest.mark.parametrize("how", [(), ("--isolate",)], ids=["in place", "isolated"])
ONCE = ("--attempts", "1")
LARGE = bytes(6 << 20)


def mode(project, name):
    return stat.S_IMODE(os.lstat(project.root / name).st_mode)


def objects(project):
    return project.git("cat-file", "--batch-all-objects", "--batch")


def test_output_whose_source_the_task_renames_is_not_put_back(project):
    project.backlog("Rename", "Add b", **{".gitignore": "lib/\n", "src/old.ts": "x\n"})
    project.write("lib/old.js", "old\n")
    project.agent("mv src/old.ts src/new.ts; rm -r lib; mkdir lib; touch lib/new.js", task="1")
    done = project.run("--gate", "[ $(ls lib | wc -l) = 1 ]", *ONCE)
    assert (done.code, project.saved("lib/old.js")) == (0, ["old\n"])
    assert "Treadle put" not in done.gaps
    assert "the commit lacks" not in done.gaps


def test_output_that_is_put_back_cannot_make_a_broken_change_pass(project):
    project.backlog("Remove", **{".gitignore": "*_pb2.py\n", "a.proto": "x\n"})
    project.write("a_pb2.py", "generated\n")
    project.agent("rm -f a.proto a_pb2.py")
    done = project.run("--gate", "test -e a_pb2.py", "--attempts", "2")
    assert (done.outcomes, project.read("a_pb2.py")) == ({"1": "failed"}, "generated\n")


@pytest.mark.parametrize("script", ["git mv old new", "rm -r old"])
def test_an_ignored_file_does_not_bring_back_the_folder_that_a_task_removes(project, script):
    project.backlog("Rename", **{".gitignore": "_version.py\n", "old/a.py": "x\n"})
    project.write("old/_version.py", "1\n")
    project.agent(script)
    assert project.run("--gate", "test -e old", *ONCE).outcomes == {"1": "failed"}
    assert (project.read("old/_version.py"), project.exists("new")) == ("1\n", False)


def test_a_file_that_is_named_like_a_removed_one_elsewhere_is_put_back(project):
    project.backlog("Remove", **{".gitignore": "config.json\n", "docs/config.md": "x\n"})
    project.write("config.json", "{}")
    project.agent("git rm -q docs/config.md; git clean -fdXq")
    assert (project.run().code, project.exists("config.json")) == (0, True)


def test_a_large_file_that_is_moved_and_later_deleted_is_named_as_lost(project):
    project.backlog("Move", **{".gitignore": "*.bin\n"})
    project.write("a.bin", LARGE)
    project.agent("work; [ -e b.bin ] || { mv a.bin b.bin; exit 1; }; rm b.bin")
    assert "does not track were deleted: a.bin. They are lost" in project.run().gaps


def test_what_a_crashed_task_has_deleted_is_not_held_against_the_next(project):
    project.backlog("Fail", "Add b", **{".gitignore": "*.bin\n"})
    project.write("a.bin", LARGE)
    project.agent("rm a.bin; exit 1", task="1")
    done = project.run(*ONCE)
    assert (done.outcomes["2"], done.gaps.count("a.bin")) == ("completed", 1)


def test_a_move_that_the_user_makes_after_a_crash_stays(project):
    project.backlog("Move", **{".gitignore": "*.bin\n"})
    project.write("a.bin", LARGE)
    project.agent("mv a.bin b.bin; kill -9 $PPID")
    assert project.run().code == -9
    wait_for(lambda: not project.processes())
    (project.root / "b.bin").rename(project.root / "mine.bin")
    project.agent("work")
    assert (".bin" in project.run().gaps, project.exists("mine.bin")) == (False, True)


@pytest.mark.parametrize("script", ["mv vendor third; echo third/ > .gitignore", ": > .gitignore"])
def test_a_failed_task_leaves_an_ignored_repository_in_its_place(project, script):
    project.backlog("Move", **{".gitignore": "vendor/\n"})
    project.git("init", "-q", "vendor")
    project.write("vendor/.git/objects/pack/large", LARGE)
    project.agent(f"{script}; exit 1")
    assert "deleted" not in project.run(*ONCE).gaps
    assert (project.exists("vendor/.git/objects/pack/large"), project.status()) == (True, "")


def test_a_lock_file_that_its_program_removes_is_not_put_back(project):
    project.backlog("Add a", **{".gitignore": "*.lock\n"})
    project.write("job.lock", "4711\n")
    project.write("Cargo.lock", "[[package]]\nname = 'a'\nversion = '1.0.0'\n")
    project.agent("work; rm *.lock")
    project.run()
    assert (project.exists("job.lock"), project.exists("Cargo.lock")) == (False, True)


@pytest.mark.parametrize("script", ["git clean -fdxq", "rm app.db*; echo other > app.db"])
def test_a_database_is_kept_together_with_its_log(project, script):
    project.backlog("Add a", **{".gitignore": "app.db*\n"})
    with closing(sqlite3.connect(project.stage / "app.db", isolation_level=None)) as database:
        database.executescript("pragma journal_mode=wal; create table t as select 7")
        for name in ("app.db", "app.db-wal"):
            project.write(name, (project.stage / name).read_bytes())
    project.agent(f"{script}; work")
    project.run()
    kept = next(project.root.glob(".git/treadle/saved/*/app.db"), project.root / "app.db")
    with closing(sqlite3.connect(kept)) as database:
        assert database.execute("select * from t").fetchall() == [(7,)]


def test_a_log_that_the_database_has_absorbed_stays_away(project):
    project.backlog("Add a", **{".gitignore": "app.db*\n"})
    project.write("app.db", "data\n")
    project.write("app.db-wal", "more\n")
    project.agent("cat app.db-wal >> app.db; rm app.db-wal; work")
    assert (project.run("--gate", "true").gaps, project.exists("app.db-wal")) == ("", False)


@pytest.mark.parametrize("folder", ["dev-journal", "drafts.tmp"])
def test_a_folder_is_no_cache_for_being_named_like_a_temporary_file(project, folder):
    project.backlog("Add a", **{".gitignore": f"{folder}/\n"})
    project.write(f"{folder}/notes.md", "mine\n")
    project.agent("git clean -fdxq; work")
    project.run()
    assert project.read(f"{folder}/notes.md") == "mine\n"


def test_files_that_leave_a_folder_that_was_not_copied_whole_are_named(project):
    project.backlog("Add a", **{".gitignore": "out/\ndata/\nkept/\n"})
    project.write("out/results.csv", "1\n")
    for n in range(1010):
        project.write(f"data/{n}", "")
        project.write(f"kept/{n}", "")
    project.agent("rm out/* data/*; touch kept/new.log; work")
    assert "were deleted from data/, out/. They are lost" in (project.run().gaps)


@pytest.mark.parametrize("ending", ["true", "exit 1"])
def test_a_large_file_that_moves_with_its_folder_is_not_called_lost(project, ending):
    project.backlog("Move", **{".gitignore": "*.bin\n", "pkg/a.py": "x\n"})
    project.write("pkg/weights.bin", LARGE)
    project.agent(f"git mv pkg lib; {ending}")
    gaps = project.run(*ONCE).gaps
    assert ("pkg/weights.bin to lib/weights.bin" in gaps, "lost" in gaps) == (True, False)
    here, gone = ("lib", "pkg") if ending == "true" else ("pkg", "lib")
    assert (project.exists(f"{here}/weights.bin"), project.exists(gone)) == (True, False)


@pytest.mark.parametrize(
    "script",
    [
        "cp -p .env .env.bak",
        "mv .env settings",
        "mv conf config",
        "mv data data_old",
        "mv app.db app.db.bak",
        "mv .env settings; echo more >> settings",
        "mv app.db app.db.bak; echo more >> app.db.bak; echo fresh > app.db",
        "mv app.db app.db.bak; printf new | dd of=app.db.bak seek=9 bs=9 conv=notrunc",
        "cat .env >> conf/app.ini; rm .env",
        "mv data/customers.csv conf/app.ini",
        "[ $TREADLE_ATTEMPT = 2 ] || { rm -r data; exit 1; }; mv data d",
        "cp linked/.env settings",
        "mv .env settings; { echo PORT=1; cat settings; } > t; mv t settings",
        "mv conf config; kill -9 $PPID",
    ],
)
def test_an_ignored_or_private_file_stays_out_of_git_under_any_new_name(project, script):
    ignored = "/.env\n/conf/.env\n/data/\n*.db\n/linked/\n"
    project.backlog("Move", **{".gitignore": ignored, "conf/app.ini": "x\n"})
    names = (".env", "conf/.env", "conf/key.pem", "data/customers.csv")
    for name in names:
        project.write(name, f"KEY=TOP SECRET {name}\n", mode=0o600 if "key" in name else None)
    (project.root / "linked").mkdir()
    (project.root / "linked/.env").symlink_to(project.write(project.stage / "e", "KEY=TOP SECRET"))
    project.write("app.db", b"TOP SECRET" + LARGE)
    before = project.status(), sorted(os.listdir(project.root))
    project.agent(f"work; {script}")
    done = project.run("--attempts", "2" if "ATTEMPT" in script else "1")
    if done.code == -9:
        project.agent("exit 1")
        done = project.run(*ONCE)
    else:
        assert "where git would commit it" in done.task("1")["reason"]
    assert (project.subjects(), "TOP SECRET" in objects(project)) == ([], False)
    assert (project.status(), sorted(os.listdir(project.root))) == before
    assert all(project.read(name).startswith(f"KEY=TOP SECRET {name}\n") for name in names)
    assert (project.read("app.db")[:3], project.read("conf/app.ini")) == ("TOP", "x\n")


def test_an_agent_can_mend_that_by_ignoring_the_new_path(project):
    project.backlog("Move", **{".gitignore": "/conf/.env\n", "conf/app.ini": "x\n"})
    project.write("conf/.env", "TOP SECRET\n")
    project.agent(
        "[ $TREADLE_ATTEMPT = 1 ] || echo .env > .gitignore; mkdir -p config; mv conf/.env config"
    )
    done = project.run()
    assert (done.code, done.task("1")["attempts"], project.status()) == (0, 2, "")
    assert "TOP SECRET" not in objects(project)


def test_a_secret_that_is_copied_over_a_tracked_file_is_not_committed(project):
    project.backlog("Copy", **{".gitignore": ".env\n", ".env.example": "KEY=\n"})
    project.write(".env", "KEY=TOP SECRET\n")
    project.agent("work; [ $TREADLE_ATTEMPT = 2 ] || cp .env .env.example")
    assert (project.run().task("1")["attempts"], project.files_in()) == (2, ["1.txt"])
    assert (project.status(), "TOP SECRET" in objects(project)) == ("", False)


def test_a_gates_copy_of_a_secret_is_undone(project):
    project.backlog("Add a", **{".gitignore": "/.env\n"})
    project.write(".env", "KEY=TOP SECRET\n")
    assert project.run("--gate", "mkdir pkg; cp .env pkg", *ONCE).code == 0
    assert (project.exists("pkg"), "TOP SECRET" in objects(project)) == (False, False)


@pytest.mark.parametrize("make", [shutil.copy, os.symlink])
def test_the_example_from_which_an_env_file_was_made_may_grow(project, make):
    project.backlog("Add", "Add more", **{".gitignore": ".env\n", "env.dev": "KEY=change-me-1\n"})
    make(project.root / "env.dev", project.root / ".env")
    project.agent("echo PORT=$TREADLE_TASK_ID >> env.dev")
    assert project.run(*ONCE).code == 0


def test_a_new_file_with_the_inode_of_a_large_one_is_not_taken_for_it(project):
    project.backlog("Add", **{".gitignore": "*.bin\n"})
    project.write("a.bin", LARGE)
    project.agent("mv a.bin b.dat; yes | head -c 7000000 > b.dat")
    assert (project.run(*ONCE).code, project.exists("a.bin")) == (0, False)


def test_a_failed_task_does_not_undo_the_rotation_of_a_log(project):
    project.backlog("Fail", **{".gitignore": "app.log*\n"})
    project.write("app.log", LARGE)
    project.agent("mv app.log app.log.1; echo live > app.log; exit 1")
    project.run(*ONCE)
    assert (project.read("app.log"), project.exists("app.log.1")) == ("live\n", True)


@pytest.mark.parametrize("rest", [b"", LARGE], ids=["small", "large"])
def test_a_rotated_log_stays_out_of_git(project, rest):
    project.backlog("Rotate", **{".gitignore": "*.log\n"})
    project.write("app.log", b"TOP SECRET" + rest)
    project.agent("work; mv app.log app.log.1; echo live > app.log")
    assert "where git would commit it" in project.run(*ONCE).task("1")["reason"]
    assert "TOP SECRET" not in objects(project)


def test_a_value_that_the_example_already_shows_is_no_secret(project):
    project.backlog("Add", **{".gitignore": ".env\n", ".env.example": "API_KEY=change-me-12345\n"})
    project.write(".env", "PORT=1\nAPI_KEY=change-me-12345\nTOKEN=the-real-one-12345\n")
    project.agent("git clean -fdXq; cp .env.example web.env")
    assert (project.run(*ONCE).code, project.files_in()) == (0, ["web.env"])


@pytest.mark.parametrize("committed", [True, False])
def test_a_value_of_an_env_file_is_secret_unless_it_is_committed(project, committed):
    other = {"env.yml": "pw: dev-password-123\n"}
    project.backlog("Add", **{".gitignore": ".env\n"}, **(other if committed else {}))
    project.write("env.yml", other["env.yml"])
    project.write(".env", "DB_PASSWORD=dev-password-123\n")
    project.agent("rm .env; cat env.yml > notes.md")
    assert project.run(*ONCE).outcomes == {"1": "completed" if committed else "failed"}


def test_an_example_may_become_the_same_as_an_env_file_with_no_secret(project):
    project.backlog("Add", **{".gitignore": ".env\n", ".env.example": "DEBUG=1\n"})
    project.write(".env", "DEBUG=1\nPORT=3000\n")
    project.agent("echo PORT=3000 >> .env.example")
    assert project.run(*ONCE).code == 0


def test_a_copy_of_what_is_no_secret_is_committed(project):
    project.backlog("Copy", **{".gitignore": ".env\n*.out\n", ".env.example": "KEY=fill-in\n"})
    project.write(".env", "KEY=fill-in\n")
    project.write("result.out", "the expected result\n")
    project.agent("cp .env.example web.env; cp -l result.out expected.txt")
    assert (project.run(*ONCE).code, project.files_in()) == (0, ["expected.txt", "web.env"])


@pytest.mark.parametrize("first", ["true", "git clean -fdxq"])
def test_a_private_file_in_an_ignored_folder_stays_out_of_git_when_the_rule_goes(project, first):
    project.backlog("Edit", **{".gitignore": "secrets/\n"})
    project.write("secrets/key", "TOP SECRET\n", mode=0o600)
    project.agent(f"{first}; echo '*.log' > .gitignore")
    assert (project.run().code, "TOP SECRET" in objects(project)) == (0, False)


@pytest.mark.parametrize("script", ["git stash -q --all; git stash pop -q", "chmod -R a+r ."])
def test_a_private_file_stays_private(project, script):
    project.backlog("Add a", **{".gitignore": ".env\n"})
    for name in (".env", "id_rsa"):
        project.write(name, "secret\n", mode=0o600)
    project.agent(f"{script}; work")
    assert (
        "other users were given access to id_rsa, .env. Treadle undid that." in project.run().gaps
    )
    assert (mode(project, ".env"), mode(project, "id_rsa")) == (0o600, 0o600)


def test_a_private_folder_from_a_worktree_stays_private(project):
    project.backlog("Add a", **{".gitignore": "keys/\n"})
    project.agent("mkdir -m 700 keys; echo key > keys/id; work")
    project.run("--isolate")
    assert (project.read("keys/id"), mode(project, "keys")) == ("key\n", 0o700)


@both_ways
def test_source_in_a_folder_named_build_is_a_gap_and_is_kept(project, how):
    project.backlog("Add", **{".gitignore": "build/\n", "app/main.py": ""})
    project.agent("work; mkdir app/build; for n in $(seq 21); do touch app/build/$n.py; done")
    assert "the task created app/build/" in project.run(*how).gaps
    assert len(os.listdir(project.root / "app/build")) == 21


def test_build_output_that_goes_with_a_worktree_is_named_once(project):
    project.backlog("Add a", "Add b", **{".gitignore": "dist/\n", "web/package.json": "{}"})
    project.agent("work; mkdir -p web/dist; for n in $(seq 21); do date > web/dist/$n; done")
    (gap,) = project.run("--isolate", "--gate", "true").report["gaps"]
    assert "build output in the task's worktree is not kept: web/dist/1" in gap


@both_ways
def test_compiled_files_are_no_gap(project, how):
    project.backlog("Add", **{".gitignore": "lib/\n"})
    project.agent("mkdir src lib; echo x > src/a.ts; touch lib/a.js lib/a.d.ts lib/a.js.map")
    gaps = project.run("--gate", "true", *how).report["gaps"]
    assert [gap for gap in gaps if not (how and "build output in the task's worktree" in gap)] == []


def test_a_task_does_not_find_the_ignored_files_of_a_failed_one_in_its_worktree(project):
    project.backlog("Fail", "Look", **{".gitignore": "local_*\n"})
    project.agent("echo x > local_new.py; echo x >> local_setup.py; exit 1", task="1")
    project.agent("ls local_* > seen", task="2")
    project.run("--isolate", "--setup", "touch local_setup.py", *ONCE)
    assert (project.read("seen"), project.saved("local_new.py")) == ("local_setup.py\n", ["x\n"])
