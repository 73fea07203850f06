"""Judging a model against recordings."""
