"""These functions read from a workflow's history why it is stuck, or why it was ended."""

from collections.abc import Sequence

from temporalio.api.enums.v1 import WorkflowTaskFailedCause
from temporalio.api.history.v1 import HistoryEvent

from treadle.core.text import one_line

STUCK_AT_ATTEMPT = 3
"""A workflow task may fail once or twice on a busy worker. Temporal then tries it for ever."""


def task_failure(events: Sequence[HistoryEvent]) -> str:
    """Return why the latest workflow task failed, or nothing if it did not."""
    for event in reversed(events):
        if event.HasField("workflow_task_completed_event_attributes"):
            break
        if event.HasField("workflow_task_failed_event_attributes"):
            failed = event.workflow_task_failed_event_attributes
            cause = failed.failure.message or WorkflowTaskFailedCause.Name(failed.cause)
            return one_line(f"{cause} (on {failed.identity})" if failed.identity else cause, 500)
    return ""


def end_reason(events: Sequence[HistoryEvent]) -> str:
    """Return why the workflow was terminated or has failed, or nothing if neither happened."""
    if not events:
        return ""
    last = events[-1]
    if last.HasField("workflow_execution_terminated_event_attributes"):
        reason = last.workflow_execution_terminated_event_attributes.reason
    elif last.HasField("workflow_execution_failed_event_attributes"):
        reason = last.workflow_execution_failed_event_attributes.failure.message
    else:
        return ""
    return one_line(reason, 500) or "no reason was given"
