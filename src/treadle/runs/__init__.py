"""These modules choose a run's engine, and control the run from outside."""
