"""This package reads runs and jobs for the dashboard and the CLI, without steering them."""
