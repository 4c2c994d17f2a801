"""What training read, left out and reached, in a few lines."""

import shlex

from pilzwald.explain.words import class_words, text_words, value_words
from pilzwald.model.features import Feature
from pilzwald.model.forest import NAMED_ID, NAMED_TIME, Forest, Summary
from pilzwald.objectives.metrics import Quality

MOST_LISTED = 20


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def leak_words(name: str, share: float) -> str:
    flag = f"--drop {shlex.quote(name) if name.isprintable() else text_words(name)}"
    return f"{text_words(name)}  alone gives {share:.0%} of the labels; {flag} if it is not known in advance"


def summary_lines(forest: Forest, n_rules: int) -> list[str]:
    summary = forest.summary
    used, target = sum(summary.class_rows), text_words(forest.target)
    read = used + summary.rows_without_label + summary.rows_without_weight
    read += summary.holdout.shared_rows if summary.holdout else 0
    aim = aim_name = f"{target}, one of {len(forest.classes)} classes"
    if len(forest.classes) == 2:
        positive, whole = forest.classifier.output_classes[0], "the weight" if summary.class_weights else "rows"
        aim_name = class_words(forest.target, forest.classes[positive])
        aim = f"{aim_name} ({summary.class_totals[positive] / sum(summary.class_totals):.1%} of {whole})"
    lines = [f"Read {read:,} rows. Predicting {aim}."]
    if len(forest.classes) > 2 and all(type(label) in (int, float) for label in forest.classes):
        lines.append(
            f"The target's numbers were taken for {len(forest.classes)} classes, in no order. For the expected number, "
            "add up each class times its probability; for a yes or no, train on a test such as target > 0."
        )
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
    lines += [f"Likely leak  {leak_words(name, share)}" for name, share in summary.leaks.items()]
    for name, direction in summary.contradicted.items():
        trend = f"{aim_name} gets {'more' if direction > 0 else 'less'} likely as it rises"
        lines.append(f"Monotone     {text_words(name)}  goes against the data, in which {trend}")
    lines += _holdout_lines(summary)
    lines.append(f"{_counted(n_rules, 'rule')} in {_counted(len(forest.terms), 'tree')}.")
    if summary.cap:
        lines.append(f"Training was still improving when it reached {summary.cap}.")
    if summary.fingerprint != forest.fingerprint:
        return [*lines, "The model was edited after training, so the figures of training no longer hold."]
    return [*lines, *_quality_lines(summary)]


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


def _quality_lines(summary: Summary) -> list[str]:
    held, latest = summary.holdout, summary.backtest
    if summary.quality is None:
        lines = ["No rows were held back to judge it."]
    else:
        folds = held.folds if held else 1
        title = "Validation" if not folds else "Holdout" if folds == 1 else f"Cross-validation, {folds} folds"
        by = f", by {_plain(held.by)}" if held and held.by else ""
        lines = [f"{title} ({summary.quality.rows:,} rows{by}): {_figures(summary.quality)}."]
    if held and held.validation:
        rows = f"{held.validation.rows:,} rows, {held.known_share:.0%} of them of entities that it learnt from"
        lines.append(f"Validation ({rows}): {_figures(held.validation)}.")
    if latest:
        first, last = (
            value_words(Feature(latest.column, latest.kind), own) for own in (latest.first_latest, latest.last_earlier)
        )
        rows = f"{latest.quality.rows:,} rows from {first} on, learnt from those up to {last}"
        lines.append(f"Latest dates ({rows}): {_figures(latest.quality)}.")
    return lines


def _figures(seen: Quality) -> str:
    auc, loss = (
        f"95% interval {own[0]:.3f} to {own[1]:.3f}" if own else ""
        for own in (seen.auc_interval, seen.log_loss_interval)
    )
    first = "" if seen.auc is None else f"AUC {seen.auc:.3f}{f' ({auc})' * bool(auc)}, "
    return f"{first}log loss {seen.log_loss:.3f} ({f'{loss}; ' * bool(loss)}guessing: {seen.guessing_log_loss:.3f})"


def _plain(words: str) -> str:
    """They may hold the names of columns."""
    return words if words.isprintable() else text_words(words)
