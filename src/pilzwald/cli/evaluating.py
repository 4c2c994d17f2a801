"""The commands that hold a model against rows: `evaluate` and `cutoff`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from pilzwald.cli.options import DATA_HELP, Data, ModelFile, Output
from pilzwald.cli.output import check_output, say, write_text
from pilzwald.cli.reading import load, passes_shown, reads_rows
from pilzwald.errors import PilzwaldError

Target = Annotated[str | None, Option("--target", "-t", help="The column of labels, if not named as in training.")]
Weight = Annotated[str | None, Option(help="A column of row weights.")]
Positive = Annotated[
    str | None, Option("--class", help="The class to find.  [default: the cut-off's, or the positive class]")
]


@reads_rows
def evaluate(
    model: ModelFile,
    data: Data,
    report: Annotated[Path | None, Option(help="Also write a report: one HTML file that works offline.")] = None,
    as_json: Annotated[bool, Option("--json", help="Write JSON, not text.")] = False,
    output: Output = None,
    positive: Positive = None,
    target: Target = None,
    weight: Weight = None,
    keep: Annotated[
        list[str] | None, Option(help="A column that names the report's example rows. May be repeated.")
    ] = None,
    **reading: Any,
) -> None:
    """Evaluate a model on labelled rows, beside what guessing or a constant gives."""
    check_output(output, model, data)
    check_output(report, model, data)
    if report and output and report.resolve() == output.resolve():
        raise PilzwaldError(f"{report} is named for both the report and the figures. Choose two names.")
    with passes_shown() as progress:
        found = load(model).evaluate(
            data,
            target,
            sample_weight=weight,
            positive=positive,
            report=report,
            keep=keep or (),
            progress=progress,
            **reading,
        )
    write_text(found.to_json() if as_json else str(found), output)
    if report:
        say(f"Saved {report}.")


def _fraction(text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise BadParameter(f'"{text}" is not a number such as 0.1 or 10%.') from None


@reads_rows
def cutoff(
    model: ModelFile,
    data: Annotated[str | None, Argument(metavar="DATA", help=DATA_HELP)] = None,
    share: Annotated[
        float | None, Option(parser=_fraction, metavar="SHARE", help="Flag at most so many rows: 0.1 or 10%.")
    ] = None,
    precision: Annotated[
        float | None, Option(parser=_fraction, metavar="SHARE", help="Flag as many rows as keep this precision.")
    ] = None,
    false_alarm_cost: Annotated[float | None, Option(help="The cost of flagging a row of another class.")] = None,
    miss_cost: Annotated[float | None, Option(help="The cost of not flagging a row of the class.")] = None,
    clear: Annotated[bool, Option("--clear", help="Remove the cut-off.")] = False,
    output: Annotated[Path | None, Option("--output", "-o", help="Save the model here, not over MODEL.")] = None,
    positive: Positive = None,
    target: Target = None,
    weight: Weight = None,
    **reading: Any,
) -> None:
    """Choose which rows to flag, and store that in the model.

    `predict` and `sql` then give a column `flagged`. Choosing by share needs no labels.
    """
    check_output(output, data)
    loaded = load(model)
    loaded.forest.classifier  # noqa: B018  Refuses a number, whatever else is asked.
    if clear and all(given is None for given in (data, share, precision, false_alarm_cost, miss_cost)):
        loaded.clear_cutoff()
    elif clear or data is None:
        raise PilzwaldError("Give either rows and a way to choose, such as --share 10%, or --clear alone.")
    else:
        with passes_shown() as progress:
            choice = loaded.choose_cutoff(
                data,
                target,
                share=share,
                precision=precision,
                false_alarm_cost=false_alarm_cost,
                miss_cost=miss_cost,
                sample_weight=weight,
                positive=positive,
                progress=progress,
                **reading,
            )
        write_text(str(choice), None)
    loaded.save(output or model)
    say(f"Saved {output or model}.")
