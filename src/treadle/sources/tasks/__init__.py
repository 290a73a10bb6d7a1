"""These modules turn what a format has found into tasks with ids, fields and statuses."""
