"""Only a deliberate key counts as one, and the terminal is left as it was found."""

import signal
import sys

import pytest

from tests.support.terminal import Terminal

PROGRAM = """
import sys
from treadle.views.keyboard import keyboard
from treadle.views.screen import Line, Screen
with keyboard(Screen(sys.stdout)) as keys:
    while (key := keys.key(Line("press"), ("a", "t", "q"))) != "q":
        print("got", ascii(keys.text() if key == "t" else key), flush=True)
"""


@pytest.fixture
def start(project):
    return lambda **env: Terminal(project, sys.executable, "-c", PROGRAM, env=env)


def results(terminal):
    terminal.press("q", after="press")
    assert terminal.finish() == 0
    return [line[4:] for line in terminal.text.splitlines() if line.startswith("got ")]


def test_type_ahead_pastes_and_special_keys_are_not_keys(start):
    terminal = start()
    terminal.type("a")  # The program is still starting.
    terminal.wait_for("press")
    arrow, marked_paste = "\x1b[A", ("\x1b[200~", "a", "\n", "a", "\x1b[201~")
    for burst in ("a\na\nq\n", "a" * 4097, arrow, "x", *marked_paste):
        terminal.type(burst, pause=0.3)
    terminal.type("A")
    assert results(terminal) == ["'a'"]


@pytest.mark.parametrize("env", [{}, {"LC_ALL": "C"}, {"TERM": "dumb"}], ids=str)
@pytest.mark.parametrize("typed", ["café\ra\rq\r", "café\na\nq\r"])
def test_pasted_lines_are_one_text(start, env, typed):
    terminal = start(**env)
    terminal.press("t", after="press")
    terminal.press(typed, after="> ")
    assert results(terminal) == [r"'caf\xe9\na\nq'"]


def test_a_paste_without_a_last_line_break_can_be_continued(start):
    terminal = start()
    terminal.press("t", after="press")
    terminal.press("one\rq", after="> ")
    terminal.press("uite so\r", after="> ")
    assert results(terminal) == [r"'one\nquite so'"]


def test_a_long_line_is_not_cut(start):
    terminal = start()
    terminal.press("t", after="press")
    terminal.press("x" * 6000 + "\r", after="> ")
    assert results(terminal) == [repr("x" * 6000)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("in_text", [False, True])
def test_a_signal_restores_the_terminal(start, number, in_text):
    terminal = start()
    terminal.wait_for("press")
    if in_text:
        terminal.type("t")
        terminal.wait_for("> ")
        terminal.type("x", pause=0.2)
    assert not terminal.is_restored()
    terminal.process.send_signal(number)
    assert terminal.finish() != 0
    assert terminal.is_restored()
