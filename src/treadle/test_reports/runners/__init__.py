"""Each module here reads the results of one test runner, or of one family of them."""

from treadle.test_reports.gate_context import Reader
from treadle.test_reports.runners import cargo, go, hooked, jvm, node, pytest

READERS: tuple[type[Reader], ...] = (
    pytest.Pytest,
    node.Node,
    hooked.HookReports,
    go.Go,
    cargo.Cargo,
    jvm.MavenAndGradle,
)

BROKEN_BY_VARIABLES = "|".join([pytest.BROKEN, node.BROKEN, go.BROKEN])
"""This matches the output of a program that failed because of a variable that Treadle added."""
