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
    elif fitted.quality and supply.folds and fitted.terms and not isinstance(supply, Samples):
        base = loss.base - (fitted.quality.bias or 0)
    else:  # On a table that needs samples, there is no such pull to speak of.
        rows = supply.typical_rows()
        residuals = rows.standardised - fitted.scores(rows.codes)[0]
        base = loss.base + loss.unit * round(loss.best_constant(residuals, rows.row_weights), 4)
    return msgspec.structs.replace(loss, base=base), actual
