"""Run folders: settings, checkpoints and reports."""
