"""Fitting a schedule: kinds of day, what follows what, and a check of the whole against the data."""
