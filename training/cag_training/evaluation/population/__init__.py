"""Judging a model of many homes.

fleets      real homes, and generated twins with the same dates, weather and gaps
measures    what sets a home apart, and how far two fleets are from each other
detectors   the checks that need held-out homes
judging     from those to verdicts
plots       the report's pictures
"""
