"""These modules capture, commit, undo and recover a task's change in one working tree."""
