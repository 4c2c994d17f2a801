"""What the target is. An objective alone knows the loss, its gradients, the link, the outputs and the metrics."""

from pilzwald.objectives.base import Objective
from pilzwald.objectives.log_loss import LogLoss

__all__ = ["OBJECTIVES", "LogLoss", "Objective"]

OBJECTIVES: tuple[type[Objective], ...] = (LogLoss,)
