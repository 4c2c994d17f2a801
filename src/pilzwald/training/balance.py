"""The last step for a numeric target: predictions that add up."""

import msgspec

from pilzwald.learners.fitted import Fitted
from pilzwald.learners.supply import Samples, Supply
from pilzwald.objectives import NumberLoss


def balanced(loss: NumberLoss, supply: Supply, fitted: Fitted) -> tuple[NumberLoss, float]:
    """With the base at which the training rows' predictions add up to their targets. Also their mean.

    A quantile is drawn towards the rows that it learnt from, so there the held-back rows set the base.
    """
    actual, predicted = supply.averages(fitted)
    if loss.fits_mean:
        base = loss.base * actual / predicted if loss.has_log_link else loss.base + (actual - predicted)
    else:  # On a table that needs samples, there is no such pull to speak of.
        quality = fitted.quality if supply.folds and fitted.terms and not isinstance(supply, Samples) else None
        base = loss.base - (quality.bias if quality and quality.bias else 0)
    return msgspec.structs.replace(loss, base=base), actual
