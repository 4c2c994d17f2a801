"""A table of points as nested CASE, for engines on which a comparison is much cheaper than a lookup."""

from pilzwald.sql.codes import Codes
from pilzwald.sql.tables import PointsTable


def case_depth(table: PointsTable) -> int:
    return sum((bins.size - 1).bit_length() for bins in table.axes)


def nested_case(table: PointsTable, codes: Codes) -> str:
    """The axes that matter most are tested first, so that equal cells need no further test."""

    def changes(axis: int) -> float:
        along = table.points.swapaxes(0, axis)
        return -(along[1:] != along[:-1]).sum() / along[0].size

    order = sorted(range(len(table.axes)), key=changes)
    cases = list(map(str, table.points.transpose(order).ravel().tolist()))
    for axis in reversed(order):
        bins = table.axes[axis]
        tests = codes.tests(bins)
        cases = [_choose(options, tests) for options in zip(*[iter(cases)] * bins.size, strict=True)]
    return cases[0]


def _choose(options: tuple[str, ...], tests: list[tuple[str, bool]]) -> str:
    """A binary search for the row's bin."""
    if options.count(options[0]) == len(options):
        return options[0]
    if len(options) == 2:
        (low, high), (test, high_passes) = options, tests[0]
    else:
        steps = [place for place in range(1, len(options)) if options[place] != options[place - 1]]
        step = steps[len(steps) // 2]
        low, high = _choose(options[:step], tests), _choose(options[step:], tests[step:])
        test, high_passes = tests[step - 1]
    passed, failed = (high, low) if high_passes else (low, high)
    rest = failed[5:] if failed.startswith("CASE ") else f"ELSE {failed} END"
    return f"CASE WHEN {test} THEN {passed} {rest}"
