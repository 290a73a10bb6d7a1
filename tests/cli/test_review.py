"""`treadle review` is driven through a real terminal."""

import pytest

from tests.flows import support as flows
from tests.support.project import wait_for
from tests.support.terminal import Terminal

ASKS = r"echo half > half.txt; say 'status: blocked\nsummary: Stuck.\nquestion: Which port?'"
ASKS_ONCE = f'if grep -q 8080 "$PROMPT"; then work; else {ASKS}; fi'


def review(project, *args, **how):
    return Terminal(project, "treadle", "review", *args, **how)


def waiting(project, *args):
    items = project.treadle("review", "--json", *args).report["items"]
    return [(item["kind"], item["task"]["id"]) for item in items]


def test_a_morning_of_decisions_ends_with_a_run_under_the_same_options(project):
    project.backlog("Good", "Wrong", "Unwanted", "On top (depends on 3)", "Asks", "Red", "Also red")
    project.agent(ASKS_ONCE, task="5")
    project.agent('[ -e "$STAGE/mended" ] && work || touch red', task="6")
    project.agent("touch red", task="7")
    project.run("--gate", "! test -e red", "--attempts", "1")
    (project.stage / "mended").touch()

    terminal = review(project)
    terminal.wait_for("To review: 4 commits, 1 question, 2 failures.")
    for words in ("Good", "Did it.", "looked at it", "passed: ! test -e red", "1.txt", "+1"):
        terminal.wait_for(words)
    terminal.press("a")
    terminal.press("r")
    terminal.press("Use tabs.\ru\ry\r", after="> ")
    terminal.press("u")
    terminal.press("y", after="[n] no")
    terminal.press("y", after="depend on 3: 4. Undo them too?")
    terminal.wait_for("Which port?")
    terminal.press("a")
    terminal.press("8080\r", after="> ")
    terminal.press("r")
    terminal.press("s")
    terminal.press("y", after="Start the run for the 3 reopened tasks of TODO.md")
    terminal.finish()

    assert terminal.is_restored()
    assert b"\x1b[32m+1\x1b[0m" in terminal.raw
    assert not project.exists("3.txt") and not project.exists("4.txt")
    assert project.read("half.txt") == "half\n"
    assert any("Use tabs." in prompt for prompt in project.prompts("worker"))
    after = project.treadle("status", "--json")
    assert [said["text"] for said in after.task("2")["feedback"]] == ["Use tabs.\nu\ny"]
    assert after.task("6")["gates"] == [{"command": "! test -e red", "exit_code": 0}]
    assert after.outcomes["7"] == "skipped"
    assert sorted(waiting(project)) == [("commit", "2"), ("commit", "5"), ("commit", "6")]


@pytest.mark.parametrize("ending, code", [("kill", -9), ("\x03", 130), ("\x04", 0), ("q", 0)])
def test_what_was_accepted_stays_so_however_the_review_ends(project, ending, code):
    project.backlog("One", "Two", "Three")
    project.run()
    terminal = review(project)
    terminal.press("l")
    terminal.press("a")
    terminal.wait_for("[q] quit")
    terminal.process.kill() if ending == "kill" else terminal.type(ending)
    assert terminal.finish() == code
    assert ending == "kill" or terminal.is_restored()
    assert waiting(project) == [("commit", "1"), ("commit", "3")]


def test_a_rebase_and_a_prune_keep_what_was_reviewed_and_decisions_still_work(project):
    project.backlog("One", "Two", **{"sub/keep": ""})
    project.git("switch", "-qc", "night")
    project.run("--gate", "true")
    terminal = review(project)
    terminal.press("a")
    terminal.press("q")
    terminal.finish()
    project.git("switch", "-q", "main")
    project.commit({"other.txt": "x"}, "Other")
    project.git("rebase", "-q", "main", "night")
    project.treadle("runs", "prune")

    (item,) = project.treadle("review", "--json").report["items"]
    assert item["task"]["commit"] == project.git("rev-parse", "HEAD")
    assert item["task"]["gates"] == [{"command": "true", "exit_code": 0}]
    terminal = review(project, cwd="sub")
    terminal.press("r")
    terminal.press("Again.\r", after="> ")
    terminal.wait_for("treadle run ../TODO.md")
    assert terminal.finish() == 0
    assert project.run().task("2")["attempts"] == 1


def test_a_refused_or_withdrawn_decision_stays_on_the_item(project):
    project.backlog("One")
    project.run()
    project.write("1.txt", "my own edit\n")
    terminal = review(project)
    terminal.press("r")
    terminal.press("\r", after="> ")
    terminal.press("u")
    terminal.press("n", after="[n] no")
    terminal.press("u")
    terminal.press("y", after="[n] no")
    terminal.wait_for("error: ")
    terminal.press("q")
    assert terminal.finish() == 0
    assert terminal.text.count("Nothing was changed.") == 2
    assert project.read("1.txt") == "my own edit\n"
    assert waiting(project) == [("commit", "1")]


def test_a_commit_is_not_mistaken_for_the_task_that_now_has_its_id(project):
    project.backlog("Old")
    project.run()
    project.backlog("New")
    project.run()
    terminal = review(project)
    terminal.press("r")
    terminal.press("Again.\r", after="> ")
    terminal.wait_for("no longer has the task 1 with this title")
    terminal.press("q")
    terminal.finish()
    assert waiting(project) == [("commit", "1"), ("commit", "1")]


def test_a_live_run_takes_up_the_answer_and_no_second_run_is_offered(project):
    project.backlog("Asks", "Slow")
    project.agent(ASKS_ONCE, task="1")
    project.agent('touch "$STAGE/slow"; await go; work', task="2")
    run = project.start_run(until="slow")
    terminal = review(project)
    terminal.press("a")
    terminal.press("8080\r", after="> ")
    terminal.wait_for("is at work, and will take up the 1 reopened task")
    assert terminal.finish() == 0
    (project.stage / "go").touch()
    assert project.finish(run).outcomes == {"1": "completed", "2": "completed"}


def test_a_single_task_is_answered_in_its_own_run(project):
    project.backlog("One")
    project.agent(ASKS_ONCE)
    project.agent("verdict pass", role="verifier")
    project.treadle("task", "Serve it", "--rubric", "default", "--commit")
    project.agent("work", task="1")
    project.run()
    terminal = review(project)
    terminal.press("a")
    terminal.press("a")
    terminal.press("8080\r", after="> ")
    terminal.press("y", after="[n] no")
    assert terminal.finish() == 0
    assert project.subjects() == ["One", "Serve it"]


def test_a_waiting_flow_is_answered_and_resumed(project):
    flows.set_up(project, flows.ROUTED, review="say 'Which colour?'")
    flows.router(project, "ask", "ship")
    flows.run(project)
    terminal = review(project)
    terminal.wait_for("Which colour?")
    terminal.press("a")
    terminal.press("Blue.\r", after="> ")
    terminal.press("y", after="[n] no")
    assert terminal.finish() == 0
    wait_for(lambda: flows.statuses(project) == ["done"])
    assert "Blue." in project.prompts("worker")[2]
    assert waiting(project) == []


def test_text_stays_text_on_a_narrow_ascii_terminal_without_colour(project):
    secret = "sk-0123456789abcdefghij"
    project.backlog("Café")
    project.agent(
        rf"printf '\033]0;title\007 {secret} \342\200\256\n' > a.txt; seq 100 >> a.txt;"
        r"seq -s, 60 > 0.txt; say 'status: completed\nsummary: Made \u001b[2Jit.'"
    )
    project.run("--gate", "true")
    env = {"NO_COLOR": "1", "LC_ALL": "C", "API_TOKEN": secret}
    terminal = review(project, env=env, size=(24, 40))
    terminal.wait_for("[q] quit")
    brief = terminal.text
    terminal.type("d")
    terminal.wait_for("+100")
    terminal.press("q")
    assert terminal.finish() == 0

    assert "Cafe" in brief and "Made it." in brief and "+100" not in brief
    assert max(map(len, brief.splitlines())) <= 40
    assert r"+\x1b]0;title\x07 [API_TOKEN] \u202e" in terminal.text
    without_paste_mode = terminal.raw.replace(b"\x1b[?2004h", b"").replace(b"\x1b[?2004l", b"")
    assert without_paste_mode.isascii() and b"\x1b" not in without_paste_mode


def test_a_first_review_leaves_out_a_long_history_but_never_what_was_left_for_later(project):
    def land(number, day):
        trailers = f"Treadle-Source: OLD.md\nTreadle-Task: {number} 0\nTreadle-Run: run-{day}"
        date = f"--date=2025-01-{day:02}T12:00:{number:02}"
        project.git("commit", "-q", "--allow-empty", date, "-m", f"Task {number}\n\n{trailers}")

    project.backlog("One")
    start = project.git("rev-parse", "HEAD")
    for number in range(12):
        land(number, day=1)
    land(12, day=10)
    terminal = review(project)
    terminal.wait_for("leaves out 12 older commits")
    terminal.wait_for("unknown")
    terminal.press("l")
    terminal.finish()
    land(13, day=20)
    assert waiting(project) == [("commit", "12"), ("commit", "13")]
    assert len(waiting(project, "--since", start)) == 14


def test_without_a_terminal_it_points_to_the_other_commands(project):
    done = project.treadle("review")
    assert done.code == 2
    assert "needs a terminal" in done.stderr and "treadle answer" in done.stderr
    assert waiting(project) == []


def test_a_command_in_a_commit_message_is_never_run(project):
    project.backlog("One")
    message = "Theirs\n\nTreadle-Source: cmd:touch ran\nTreadle-Task: 1 0"
    project.commit({"theirs.txt": "x"}, message)
    terminal = review(project)
    terminal.press("r")
    terminal.press("Again.\r", after="> ")
    terminal.wait_for("only its run could find the task 1")
    terminal.press("q")
    assert terminal.finish() == 0
    assert not project.exists("ran")
