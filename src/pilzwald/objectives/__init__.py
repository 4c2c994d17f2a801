"""What the target is. An objective alone knows the loss, its gradients, the link, the outputs and the metrics."""

from pilzwald.objectives.base import Objective
from pilzwald.objectives.log_loss import LogLoss
from pilzwald.objectives.numbers import NumberLoss
from pilzwald.objectives.quantile import Absolute, Quantile
from pilzwald.objectives.squared import Squared
from pilzwald.objectives.tweedie import Gamma, Poisson, Tweedie

__all__ = ["OBJECTIVES", "LogLoss", "NumberLoss", "Objective"]

OBJECTIVES: tuple[type[Objective], ...] = (LogLoss, Squared, Absolute, Quantile, Poisson, Gamma, Tweedie)
