"""Fitting a schedule: kinds of day, the hazard of a start, what follows what, and a trial of the whole."""
