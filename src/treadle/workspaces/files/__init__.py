"""These modules read, write and classify files on the disk, without running git."""
