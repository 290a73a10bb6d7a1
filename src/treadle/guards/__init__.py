"""The guards look for ways in which a change could pass its gates without doing the work.

They report weakened tests, edited gates and changes to protected paths. The caller supplies the
changed paths and functions that read them before and after the change. The guards run nothing and
do no I/O of their own.
"""

from treadle.guards.change import Reader
from treadle.guards.gates import changed_gates
from treadle.guards.material import is_test_material
from treadle.guards.old_suite import old_tests
from treadle.guards.protection import is_setting, matching, protected
from treadle.guards.summary import DefinedTest, SuiteChanges, compare_tests

__all__ = [
    "DefinedTest",
    "Reader",
    "SuiteChanges",
    "changed_gates",
    "compare_tests",
    "is_setting",
    "is_test_material",
    "matching",
    "old_tests",
    "protected",
]
