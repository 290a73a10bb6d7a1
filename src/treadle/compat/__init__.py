"""These modules keep the files that users of the replaced tools expect to find."""
