"""A gate that runs tests reports each of them as a `CaseResult`."""

from typing import Literal

from msgspec import Struct

CaseStatus = Literal["passed", "failed", "skipped"]


class CaseResult(Struct, frozen=True, omit_defaults=True):
    """This says how one test ended. An error counts as a failure, and an expected one as a skip."""

    id: str
    """This is unique in its gate's report, and is the same in every run and in every folder."""
    status: CaseStatus
    name: str = ""
    """This is the function's name or the test's own title, without its group or parameters.

    It is empty if the result stands for a whole file or package, which could not be loaded.
    """
    file: str = ""
    """This is the path from the project's root, if the test runner tells it."""
    message: str = ""
    """This says why the test failed or was skipped."""
