"""Populations from plugs: homes are measured, sorted into makes, pooled, and fitted a make at a time."""
