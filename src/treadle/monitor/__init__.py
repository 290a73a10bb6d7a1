"""What the dashboard reads (`reader`, `logs`, `diffs`) and does (`actions`)."""
