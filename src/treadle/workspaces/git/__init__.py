"""These modules query a local git repository, and write its snapshots, index and refs."""
