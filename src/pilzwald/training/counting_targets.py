"""The first passes over a table in an engine. They check its targets and weights, and show whether it fits."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from pilzwald.arrays import Array
from pilzwald.data.labels import NoClassesError, read_labels
from pilzwald.errors import PilzwaldError
from pilzwald.execution.in_engine import HAS_VALUE, NO_VALUE, LabelCounts, count_labels, count_values
from pilzwald.model.features import Kind, Spelling
from pilzwald.objectives import NumberLoss
from pilzwald.sources.engines.fetching import Field
from pilzwald.sources.frames import arrow_table, to_arrow
from pilzwald.sql.targets import TargetSql
from pilzwald.training.passes import Passes
from pilzwald.training.task import TargetSummary, Task, check_classes, check_targets


def count_targets(passes: Passes, label: Field, task: Task) -> TargetSummary:
    """Also tells `passes` how to read them."""
    may_be_number = label.kind is Kind.NUMBER and not task.settings.loss
    # Grouping a large table by a column of fractions would be slow.
    has_fractions = may_be_number and any(float(own or 0) % 1 > 0 for own in passes.relation.sample_values(label.name))
    if not (loss := task.loss(has_fractions)):
        try:
            return _count_classes(passes, label, task.target)
        except NoClassesError:
            if not (may_be_number and (loss := task.loss(is_number=True))):
                raise
    if label.kind is not Kind.NUMBER:
        raise PilzwaldError(f'The target "{label.name}" holds {label.stored}. Cast it to a number in a query.')
    return _count_values(passes, loss, task)


def _count_values(passes: Passes, loss: NumberLoss, task: Task) -> TargetSummary:
    """A table that fits is only counted. One that does not is parted at its mean into two strata."""
    found = count_values(
        passes.relation, passes.rows.targets, task.target, loss, partial(passes.ask, "counting the rows")
    )
    kinds = np.array(found.labels, int)
    n_rows = int(found.with_weight[kinds == HAS_VALUE].sum())
    if not n_rows:
        raise PilzwaldError(f'The target "{task.target}" has no values in {found.total.origin}.')
    unused = int(found.rows[kinds == NO_VALUE].sum()), int(found.rows[kinds == HAS_VALUE].sum()) - n_rows
    passes.rows = replace(passes.rows, weight_unit=_weight_unit(found))
    if n_rows <= task.budget(2).rows:
        return TargetSummary([0, 1], (n_rows, 0), (), *unused, loss)

    passes.rows = replace(passes.rows, exposure=loss.exposure)
    mean = float(f"{passes.ask('finding the mean', passes.rows.mean_query())[0][0]:.12g}")
    passes.rows = replace(passes.rows, middle=mean)
    targets = passes.rows.targets
    found = _counted(passes, targets._replace(label=passes.rows.stratum(targets.label)))
    strata = [[own is not None and int(own) == stratum for own in found.labels] for stratum in (0, 1)]
    rows, masses = (np.array(strata) @ own for own in (found.with_weight, found.weights))
    totals = _totals(passes, masses) if passes.rows.weight or loss.exposure else ()
    summary = TargetSummary([0, 1], tuple(rows.astype(int).tolist()), totals, *unused, loss, mean)
    check_targets(summary, task.target)
    return summary


def _count_classes(passes: Passes, label: Field, target: str) -> TargetSummary:
    found = _counted(passes, passes.rows.targets)
    values, counts, with_weight, masses, total = found
    distinct = arrow_table(
        pa.table({target: label._replace(whole=False).restored(to_arrow(values))}), total.origin, Spelling()
    )
    numbers, classes = read_labels(distinct.column(target), total.rows)
    groups = [group for group in np.argsort(numbers).tolist() if numbers[group] >= 0 and masses[group]]
    classes = [classes[numbers[group]] for group in groups]
    if label.whole and any(abs(float(own)) >= 2**53 for own in classes):
        raise PilzwaldError(f'The target "{target}" holds numbers too large to tell apart. Cast it to text in a query.')
    check_classes(classes, target)

    names = [
        ("no", "yes")[own] if isinstance(own, bool) else own if isinstance(own, str) else float(own) for own in classes
    ]
    passes.rows = replace(passes.rows, classes=names, weight_unit=_weight_unit(found))
    rows = tuple(with_weight[groups].astype(int).tolist())
    classes = list(map(int, classes)) if label.whole else classes
    unused = int(counts[numbers < 0].sum()), int((counts - with_weight)[numbers >= 0].sum())
    return TargetSummary(classes, rows, _totals(passes, masses[groups]) if passes.rows.weight else (), *unused)


def _counted(passes: Passes, targets: TargetSql) -> LabelCounts:
    return count_labels(
        passes.relation,
        targets,
        partial(passes.ask, "counting the classes" if targets == passes.rows.targets else "counting the rows"),
    )


def _weight_unit(found: LabelCounts) -> float:
    """Weights with fractions are brought to a mean of 1. The order of an engine's sum may change its last digits."""
    return 1.0 if found.total.whole_weights else float(f"{found.weights.sum() / found.total.with_weight:.6g}")


def _totals(passes: Passes, masses: Array) -> tuple[float, ...]:
    return tuple(float(f"{mass / passes.rows.weight_unit:.9g}") for mass in masses)
