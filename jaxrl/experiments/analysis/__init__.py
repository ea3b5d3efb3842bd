"""Statistics, tables and figures from runs."""
