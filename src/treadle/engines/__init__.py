"""An engine checks that a run can start, and then carries out what `core.machine` decides."""
