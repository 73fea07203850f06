"""Judging a model against recordings. docs/evaluation.md explains every figure.

evaluating      read, then score and judge each appliance
comparison      real days, and generated ones with the same weekdays and gaps
measures        the whole-profile measures
detector, copies, windows      the two checks that need held-out days
paper_metrics   the paper's eight
verdicts        from scores to what is off, and what to try
table, report, plots           the result as text, and as a page
"""

from cag_training.evaluation.evaluating import evaluate

__all__ = ["evaluate"]
