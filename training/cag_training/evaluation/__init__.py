"""Judging a model against recordings. docs/evaluation.md explains every figure.

evaluating      read the data, and choose the held-out days
home            score and judge each appliance of one home, and their total
population/     the same for many homes
generating, comparison         real days, and generated ones with the same dates, weather and gaps
measures, seasons              the whole-profile measures, and those of a long recording
held_out, refitting            the scores on unseen days, and a model that has left some unseen
detector, memory, windows      the checks that only unseen days allow
paper_metrics   the paper's eight
verdicts, advice               from scores to what is off, and what to try
table, report, plots, figures  the result as text, and as a page
"""

from cag_training.evaluation.evaluating import evaluate

__all__ = ["evaluate"]
