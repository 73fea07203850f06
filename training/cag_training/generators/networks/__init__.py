"""The generators, as torch networks that are exported."""
