"""What a verification found."""

from dataclasses import dataclass
from typing import Any, NamedTuple

TOLERANCE = 1e-9
MOST_SHOWN = 10


class Score(NamedTuple):
    prediction: Any
    probabilities: tuple[float, ...]  # One for each class; NaN where the database gave NULL.
    more: tuple[tuple[str, Any], ...] = ()  # The other columns, such as `flagged` and the reasons, by name.

    def __str__(self) -> str:
        more = "".join(f", {name}={value!r}" for name, value in self.more)
        probabilities = f" ({', '.join(f'{own:.12g}' for own in self.probabilities)})" * bool(self.probabilities)
        return f"{self.prediction!r}{probabilities}{more}"


class Difference(NamedTuple):
    generated: bool  # An edge row, not one of the user's.
    row: dict[str, Any]
    python: Score
    sql: Score


@dataclass(frozen=True, repr=False)
class Verdict:
    """True if there is no fault, and each row got Python's class, flag and reasons, and its numbers within 1e-9."""

    engine: str
    rows: int
    total_rows: int
    edge_rows: int
    largest_gap: float
    differences: list[Difference]
    faults: list[str]  # What is wrong with the deployment as a whole, in words.
    relative: bool = False  # The model predicts a number, so gaps are shares of it.

    @property
    def ok(self) -> bool:
        return not self.differences and not self.faults

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        checked = f"{self.rows:,} of your {self.total_rows:,} rows and {self.edge_rows:,} edge rows"
        if self.ok:
            gap = "relative gap" if self.relative else "gap in probability"
            return f"{self.engine} agrees with Python on {checked}. Largest {gap}: {self.largest_gap:.1g}."
        edges = [difference for difference in self.differences if difference.generated]
        own = [difference for difference in self.differences if not difference.generated]
        lines = [f"Failed: {fault}" for fault in self.faults]
        if self.differences:
            lines.append(
                f"{self.engine} differs from Python on {len(own):,} of your rows and {len(edges):,} edge rows."
            )
        lines.append(f"Checked: {checked}.")
        for title, group in (("Your row", own), ("Edge row", edges)):
            for difference in group[:MOST_SHOWN]:
                values = ", ".join(f"{name}={value!r}" for name, value in difference.row.items())
                lines += [f"{title}: {values}", f"  Python {difference.python}", f"  SQL    {difference.sql}"]
            if group[MOST_SHOWN:]:
                lines.append(f"... and {len(group) - MOST_SHOWN:,} more.")
        return "\n".join(lines)
