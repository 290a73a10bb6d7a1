"""These modules turn the names in a policy into adapters."""
