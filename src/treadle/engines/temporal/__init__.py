"""The Temporal engine drives a run as a workflow, whose steps any worker can perform."""

from treadle.core.errors import TreadleError

try:
    import temporalio  # noqa: F401
except ImportError:
    raise TreadleError(
        "a run on Temporal needs its SDK", "Install Treadle with its extra: temporal"
    ) from None
