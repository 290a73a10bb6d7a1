"""These modules keep Treadle's own records: the journal, the logs and the locks."""
