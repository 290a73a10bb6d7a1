"""These modules interpret the ids, fields, statuses and references of tasks in any format."""
