"""How the default recipe's generators are trained."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingSettings:
    epochs: int = 300  # One batch for each generator.
    batch: int = 160
    learning_rate: float = 0.015
    adversarial_weight: float = 0.15
