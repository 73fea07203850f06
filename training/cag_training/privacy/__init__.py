"""Fitting whole houses with differential privacy. docs/privacy.md says what that promises.

basis       the public bins and curves that a home is described by
release     all that touches private data: each home's clipped terms, their sum, and the noise
estimating  what the noisy sums say about the homes, and how surely
bending     changing the public `london` model until its houses give the same figures
job         the steps in order
"""
