"""These modules open backlogs that are kept in a file or in a folder."""
