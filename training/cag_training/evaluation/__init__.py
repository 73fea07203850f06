"""Judging a model against recordings. docs/evaluation.md explains every figure.

evaluating, subjects   read the data, and choose what is judged
refitting              hold some days or homes out, and fit again without them
judging                score one appliance or total against its twins, from `cag_training.twins`
activity, tallies      the measures of steps, days and homes, beside those of `cag_training.measures`
detector, membership   the tests that need held-out data
paper_metrics          the paper's eight
verdicts, history      from scores to what is off, and what to try
privacy, report, plots the result as text, and as a page
"""
