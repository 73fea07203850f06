"""Keeping runs and models on disk, so that no command loses what an earlier one made."""
