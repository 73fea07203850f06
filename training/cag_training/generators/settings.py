"""How the default recipe's generators are trained."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingSettings:
    epochs: int = 100  # One batch for each generator.
    batch: int = 24  # Crops, and two more for each of the generator's clusters.
    learning_rate: float = 0.04
