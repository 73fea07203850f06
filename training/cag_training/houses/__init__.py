"""Learning a population from the mains of many homes: days, traits, and a generator of whole days."""
