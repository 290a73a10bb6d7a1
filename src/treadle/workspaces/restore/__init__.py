"""These modules put files, hooks and settings back from the snapshots and the records."""
