"""What training read, left out and reached, in a few lines."""

import shlex

from pilzwald.explain.words import class_words, number_words, text_words, value_words
from pilzwald.model.features import Feature
from pilzwald.model.forest import NAMED_ID, NAMED_TIME, Forest, Summary
from pilzwald.objectives import LogLoss, NumberLoss, Objective
from pilzwald.objectives.metrics import Quality

MOST_LISTED = 20


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def leak_share_words(forest: Forest, share: float) -> str:
    return (
        f"alone gives {share:.0%} of the {'labels' if isinstance(forest.objective, LogLoss) else 'order of the values'}"
    )


def trend_words(forest: Forest, direction: int) -> str:
    if isinstance(forest.objective, LogLoss):
        return f"{class_words(forest.target, forest.subjects[0])} gets {'more' if direction > 0 else 'less'} likely"
    return f"{text_words(forest.target)} {'rises' if direction > 0 else 'falls'}"


def bounds_words(forest: Forest) -> str | None:
    if not (isinstance(forest.objective, NumberLoss) and (bounds := forest.objective.bounds)):
        return None
    ends = " to ".join(map(number_words, bounds))
    return f"the target at {ends}: a few values lie so far outside that they would drown all others. Check them"


def leak_words(forest: Forest, name: str, share: float) -> str:
    flag = f"--drop {shlex.quote(name) if name.isprintable() else text_words(name)}"
    return f"{text_words(name)}  {leak_share_words(forest, share)}; {flag} if it is not known in advance"


def summary_lines(forest: Forest, n_rules: int) -> list[str]:
    summary = forest.summary
    read = sum(summary.class_rows) + summary.rows_without_label + summary.rows_without_weight
    read += summary.holdout.shared_rows if summary.holdout else 0
    aim, *notes = _aim_of_number(forest, own) if isinstance(own := forest.objective, NumberLoss) else _aim(forest)
    lines = [f"Read {read:,} rows. Predicting {aim}.", *notes]
    if summary.passes:
        lines.append(f"They did not fit in memory, so the engine sampled and counted them in {summary.passes} passes.")
    kinds: dict[str, list[str]] = {}
    for feature in forest.features:
        kinds.setdefault(feature.kind, []).append(text_words(feature.name))
    for kind, names in kinds.items():
        more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
        lines.append(f"{'As ' + kind:<13}{', '.join(names[:MOST_LISTED])}{more}")
    for count, reason in (
        (summary.rows_without_label, "without a label"),
        (summary.rows_without_weight, "of weight 0"),
    ):
        if count:
            lines.append(f"Left out     {_counted(count, 'row')} {reason}")
    width = max(map(len, summary.left_out), default=0)
    lines += [f"Left out     {text_words(name):<{width}}  {reason}" for name, reason in summary.left_out.items()]
    lines += [f"Likely leak  {leak_words(forest, name, share)}" for name, share in summary.leaks.items()]
    for name, direction in summary.contradicted.items():
        trend = f"{trend_words(forest, direction)} as it rises"
        lines.append(f"Monotone     {text_words(name)}  goes against the data, in which {trend}")
    lines += _holdout_lines(summary)
    lines.append(f"{_counted(n_rules, 'rule')} in {_counted(len(forest.explained_terms), 'tree')}.")
    if summary.cap:
        lines.append(f"Training was still improving when it reached {summary.cap}.")
    if summary.fingerprint != forest.fingerprint:
        return [*lines, "The model was edited after training, so the figures of training no longer hold."]
    return [*lines, *_quality_lines(summary, forest.objective)]


def _aim(forest: Forest) -> list[str]:
    """What is predicted, and then any notes on that."""
    classes, totals = forest.classes, forest.summary.class_totals
    if len(classes) == 2:
        share = totals[forest.classifier.output_classes[0]] / sum(totals)
        whole = "the weight" if forest.summary.class_weights else "rows"
        return [f"{class_words(forest.target, forest.subjects[0])} ({share:.1%} of {whole})"]
    note = (
        f"The target's numbers were taken for {len(classes)} classes, in no order. To predict how much or how many, "
        "pass --loss squared, or --loss poisson for counts."
    )
    return [f"{text_words(forest.target)}, one of {len(classes)} classes", *[note] * (type(classes[0]) in (int, float))]


def _aim_of_number(forest: Forest, loss: NumberLoss) -> list[str]:
    mean, each = (
        number_words(forest.summary.mean or 0),
        f" for each {text_words(loss.exposure)}" if loss.exposure else "",
    )
    lines = [f"{loss.aim} of {text_words(forest.target)} ({mean} on average{each}), with the loss {loss.name()}"]
    if other := forest.summary.suggested_loss:
        lines.append(f"Its values are skewed and never below 0, so --loss {_plain(other)} may suit them better.")
    if words := bounds_words(forest):
        lines.append(f"Capped       {words}")
    if loss.interval:
        widening = forest.summary.backtest.widening if forest.summary.backtest else 1
        rows = f"latest rows, for which it was made {widening:g} times as wide" if widening > 1 else "held-back rows"
        lines.append(f"Interval     from low to high holds {loss.interval.level * 100:g}% of the {rows}")
    return lines


def _holdout_lines(summary: Summary) -> list[str]:
    held, latest, lines = summary.holdout, summary.backtest, []
    if held and held.shared_rows:
        lines.append(f"Left out     {_counted(held.shared_rows, 'row')} that the validation rows hold too")
    if held and held.folds and summary.quality:
        how = f"by {_plain(held.by)}: {_plain(held.why)}" if held.by else "random rows: no entity is known to repeat"
        lines.append(f"Held back    {how}{' (--id or --no-id overrules this)' * (NAMED_ID not in held.why)}")
    if latest and latest.why != NAMED_TIME:
        lines.append(
            f"Time         {text_words(latest.column)}: {_plain(latest.why)} (--time or --no-time overrules this)"
        )
    return lines


def _quality_lines(summary: Summary, objective: Objective) -> list[str]:
    held, latest = summary.holdout, summary.backtest
    if summary.quality is None:
        lines = ["No rows were held back to evaluate it."]
    else:
        folds = held.folds if held else 1
        title = "Validation" if not folds else "Holdout" if folds == 1 else f"Cross-validation, {folds} folds"
        by = f", by {_plain(held.by)}" if held and held.by else ""
        lines = [f"{title} ({summary.quality.rows:,} rows{by}): {_figures(summary.quality, objective)}."]
    if held and held.validation:
        rows = f"{held.validation.rows:,} rows, {held.known_share:.0%} of them of entities that it learnt from"
        lines.append(f"Validation ({rows}): {_figures(held.validation, objective)}.")
    if latest:
        first, last = (
            value_words(Feature(latest.column, latest.kind), own) for own in (latest.first_latest, latest.last_earlier)
        )
        rows = f"{latest.quality.rows:,} rows from {first} on, learnt from those up to {last}"
        below = "" if latest.below is None else f" {latest.below:.0%} of them lie at or below their prediction."
        lines.append(f"Latest dates ({rows}): {_figures(latest.quality, objective)}.{below}")
    return lines


def _figures(seen: Quality, objective: Objective) -> str:
    is_number = isinstance(objective, NumberLoss)

    def loss(value: float) -> str:
        return number_words(objective.figure(value)) if is_number else f"{value:.3f}"

    ends = "95% interval {} to {}; ".format(*map(loss, seen.loss_interval)) if seen.loss_interval else ""
    auc_ends = " (95% interval {:.3f} to {:.3f})".format(*seen.auc_interval) if seen.auc_interval else ""
    auc, other = (
        "" if seen.auc is None else f"AUC {seen.auc:.3f}{auc_ends}, ",
        "a constant" if is_number else "guessing",
    )
    return f"{auc}{objective.metric} {loss(seen.loss)} ({ends}{other}: {loss(seen.constant_loss)})"


def _plain(words: str) -> str:
    """They may hold the names of columns."""
    return words if words.isprintable() else text_words(words)
