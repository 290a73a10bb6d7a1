"""These modules record, before a task, what is needed to undo it and no snapshot holds."""
