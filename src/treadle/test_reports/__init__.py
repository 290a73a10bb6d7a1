"""This package reads the result of each test from a gate, whose command stays as it is.

It starts no process. The caller adds `Recording.env` to the gate's environment, runs the gate, and
then calls `Recording.read`.
"""

from treadle.test_reports.command import names_a_test_runner
from treadle.test_reports.output import failure_lines, missing_program
from treadle.test_reports.recording import Recording

__all__ = ["Recording", "failure_lines", "missing_program", "names_a_test_runner"]
