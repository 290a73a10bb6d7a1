"""These tests cover which files count as the user's, and those that no mount can protect."""

import os

import pytest

from tests.support.sandbox import confined, refusals
from treadle.sandbox import ignored
from treadle.sandbox.logins import without_logins


def test_a_file_that_a_gate_made_stays_writable_until_the_user_changes_it(project):
    project.backlog("Add a", "Add b", "Add c", **{".gitignore": "*.db\n"})
    options = ("--max-tasks", "1", "--attempts", "1", "--gate", "echo x >> test.db")

    assert project.run(*options, *confined(project)).outcomes["1"] == "completed"
    assert project.run(*options, *confined(project)).outcomes["2"] == "completed"
    project.write("test.db", "the user's rows")
    assert refusals(project.run(*options, *confined(project))) == {("write", "test.db")}
    assert project.read("test.db") == "the user's rows"


def test_too_many_ignored_files_get_a_warning_and_env_files_come_first(project):
    project.backlog("Add a", **{".gitignore": "*.csv\n.env\n"})
    for name in (*(f"{n}.csv" for n in range(ignored.MOST_PROTECTED)), "deep/er/.env"):
        project.write(name, "mine")
    project.agent("work; rm deep/er/.env")
    done = project.run(*confined(project))

    assert "1 more path can be changed" in done.gaps
    assert refusals(done) == {("write", "deep/er/.env")}


def test_a_link_in_place_of_the_agents_settings_is_put_back(project):
    project.backlog("Add a")
    original = project.write(project.home / "dotfiles/claude.json", "{}")
    link = project.home / ".claude/settings.json"
    link.parent.mkdir()
    link.symlink_to(original)
    project.agent(f"work; echo changed > {link}; rm {link}; echo hooks > {link}")
    done = project.run(*confined(project))

    assert (os.readlink(link), original.read_text()) == (str(original), "{}")
    assert [kept.read_text() for kept in project.home.glob("state/refused/*/*")] == ["hooks\n"]
    assert "Treadle undid that" in done.gaps


def test_names_that_are_hard_to_quote_are_protected_too(project):
    names = ("a b.key", "-x.key", "new\nline.key", "caf\u00e9.key", os.fsdecode(b"\xff.key"))
    project.backlog("Add a", **{".gitignore": "*.key\n"})
    for name in names:
        project.write(name, "mine")
    project.agent("work; rm -- *.key; ls -- *.key > /dev/null && touch $STAGE/kept")

    assert project.run(*confined(project)).code == 0
    assert (project.stage / "kept").exists()
    assert "deleted" not in project.treadle("status").stdout


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("\turl = https://me:pw@a.invalid/b.git\n", "\turl = https://a.invalid/b.git\n"),
        ('[url "https://token@a.invalid/"]\n', '[url "https://a.invalid/"]\n'),
        ("[http]\n\textraheader = AUTHORIZATION: basic eA==\n", "[http]\n\n"),
        ("registry=https://a.invalid/\n//a.invalid/:_authToken=x", "registry=https://a.invalid/\n"),
        ("<id>a</id><password>x</password>", "<id>a</id>"),
        ('npmAuthToken: "x"\n', "\n"),
        ("\turl = git@a.invalid:b/token.git\n\temail = me@a.invalid\n", None),
        ('[branch "fix-token"]\n\tmerge = refs/heads/password\n', None),
    ],
)
def test_logins_are_taken_out_of_settings(tmp_path, text, cleaned):
    (tmp_path / "settings").write_text(text)
    assert without_logins(tmp_path / "settings") == (cleaned and cleaned.encode())


def test_a_tracked_file_is_not_hidden_though_a_hidden_folder_links_to_it(project):
    project.backlog("Add a", **{"ssh/config": "Host a\n"})
    (project.home / ".ssh").mkdir()
    (project.home / ".ssh/config").symlink_to(project.root / "ssh/config")
    project.hook("pre-commit", "git add -u")

    assert project.run("--gate", "grep Host ssh/config", *confined(project)).code == 0
    assert project.files_in() == ["1.txt"]


def test_the_file_behind_an_ignored_link_is_protected_even_in_a_cache(project):
    project.backlog("Add a", **{".gitignore": ".env\n"})
    (project.root / ".env").symlink_to(project.write(project.home / ".cache/env", "mine"))
    project.agent("work; echo gone > .env")
    project.run(*confined(project))

    assert project.read(".env") == "mine"


def test_a_folder_that_is_named_like_a_program_is_left_alone(project):
    project.backlog("Add a")
    project.agent("mkdir ssh; echo a > ssh/client.go")
    project.run(*confined(project), env={"PATH": f"{project.env['PATH']}:"})

    assert project.files_in() == ["ssh/client.go"]


@pytest.mark.parametrize("options", [(), ("--isolate",)])
def test_in_a_hidden_folder_only_the_tracked_files_show(project, options):
    project.backlog("Add a", **{"ssh/config": "Host a\n", ".gitignore": "id_*\n"})
    project.write("ssh/id_key", "made-up")
    (project.home / ".ssh").symlink_to(project.root / "ssh")
    project.agent("touch ~/.ssh/authorized_keys; cat ssh/config ~/.ssh/id_key > seen.txt")
    project.run(*options, *confined(project))

    assert project.git("show", "HEAD:seen.txt") == "Host a"
    assert not project.exists("ssh/authorized_keys")


def test_a_link_that_a_process_makes_opens_nothing_for_the_next(project):
    project.backlog("Add a", "Add b")
    project.write(project.home / ".ssh/keys/id", "made-up")
    links = f"ln -s ~ granted; mkdir sub; ln -s {project.home}/.ssh/keys sub/.git"
    project.agent(f"{links}; printf '[submodule \"s\"]\\npath = sub\\n' > .gitmodules", task="1")
    gate = "! touch ~/new && ! cat ~/.ssh/keys/id"
    done = project.run("--gate", gate, "--sandbox-write", "granted", *confined(project))

    assert done.task("1")["gates"] == [{"command": gate, "exit_code": 0}]


def test_build_output_behind_an_ignored_link_stays_writable(project):
    project.backlog("Add a", **{".gitignore": "build/\ncommands.json\n"})
    (project.root / "commands.json").symlink_to(project.write("build/commands.json", ""))
    gate = "rm -rf build && mkdir build && touch build/commands.json"

    assert project.run("--gate", gate, *confined(project)).code == 0


@pytest.mark.parametrize("granted", ["repo/out", "home/.cache/tool"])
def test_a_link_in_place_of_a_granted_folder_is_never_followed(project, granted):
    path, documents = project.root.parent / granted, project.home / "documents"
    for folder in (documents, project.home / ".cache/tool"):
        folder.mkdir(parents=True)
    project.backlog("A", "B (depends on 1)")
    link = path if "cache" in granted else "out"
    project.agent(f"rmdir {link}; ln -s {documents} {link}; work", task="1")
    project.agent(f"touch {documents}/new; work", task="2")
    args = (*confined(project), "--isolate", "--sandbox-write", str(path))
    assert (project.run(*args).code, path.is_symlink(), list(documents.iterdir())) == (0, True, [])
    project.backlog("A", "B (depends on 1)", "C")
    refused = project.run(*args)
    assert (refused.code, "name its target" in refused.stderr) == (2, True)


def test_an_env_file_that_links_within_the_project_is_protected(project):
    project.backlog("A", **{".gitignore": ".env\ntmp/\n"})
    (project.root / ".env").symlink_to(project.write("tmp/dev.env", "A=1\n"))
    project.agent('work; (echo A=2 > .env) || touch "$STAGE/refused"')
    assert project.run(*confined(project)).code == 0
    assert (project.stage / "refused").exists()


def test_an_environment_that_the_user_has_linked_from_tmp_is_found(project, tmp_path_factory):
    venv = tmp_path_factory.mktemp("venv")
    project.write(venv / "bin/check", "#!/bin/sh\n", mode=0o755)
    (project.root / ".venv").symlink_to(venv)
    project.backlog("A", **{".gitignore": ".venv\n"})
    env = {"PATH": f"{project.root}/.venv/bin:{project.env['PATH']}"}
    assert project.run(*confined(project), "--gate", "check", env=env).code == 0
