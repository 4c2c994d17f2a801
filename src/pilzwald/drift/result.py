"""What a check for drift found, as data, as text and as JSON."""

import json
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from pilzwald.explain.words import text_words
from pilzwald.model.features import Category
from pilzwald.objectives.base import Label


class ScoreDrift(NamedTuple):
    label: Label  # The class whose score it is, or the name of a numeric target.
    psi: float
    limit: float
    findings: list[str]  # In words. None means calm.


class ColumnDrift(NamedTuple):
    name: str
    psi: float
    limit: float
    findings: list[str]
    training_missing: float  # Shares of the rows, as are the next two.
    missing: float
    new: float
    new_categories: dict[Category, int]  # The commonest, with their rows.
    vanished_categories: list[Category]


@dataclass(frozen=True, repr=False)
class Drift:
    """Columns that drifted come first."""

    rows: int
    training_rows: int
    scores: list[ScoreDrift]
    columns: list[ColumnDrift]

    @property
    def calm(self) -> bool:
        return not any(part.findings for part in self._parts)

    def to_dict(self) -> dict[str, Any]:
        """Only what JSON can hold."""
        scores = [score._asdict() | {"calm": not score.findings} for score in self.scores]
        columns: list[dict[str, Any]] = [column._asdict() | {"calm": not column.findings} for column in self.columns]
        for column in columns:
            column["new_categories"] = [
                {"category": name if isinstance(name, str) or math.isfinite(name) else str(name), "rows": rows}
                for name, rows in column["new_categories"].items()
            ]
        sizes = {"rows": self.rows, "training_rows": self.training_rows}
        return {"calm": self.calm, **sizes, "scores": scores, "columns": columns}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def __repr__(self) -> str:
        places = ["the score"] * any(score.findings for score in self.scores)
        if drifted := sum(bool(column.findings) for column in self.columns):
            places.append(f"{drifted:,} of {len(self.columns):,} columns")
        verdict = f"Drift in {' and in '.join(places)}." if places else "Calm."
        lines = [f"{verdict} Compared {self.rows:,} rows with {self.training_rows:,} of training."]
        names = [f"score for {text_words(str(score.label))}" for score in self.scores]
        names += [text_words(column.name) for column in self.columns]
        width = max(map(len, names), default=0)
        lines += ["", f"{'':<{width + 7}}    PSI  limit"] * bool(names)
        for name, part in zip(names, self._parts, strict=True):
            start = f"{'DRIFT' if part.findings else 'calm':<7}{name:<{width}} {part.psi:6.2f} {part.limit:6.2f}  "
            lines.append((start + f"\n{' ' * len(start)}".join(part.findings)).rstrip())
        return "\n".join(lines)

    @property
    def _parts(self) -> list[ScoreDrift | ColumnDrift]:
        return [*self.scores, *self.columns]


def share_words(share: float) -> str:
    return f"{max(0.0, share):.{1 if 0.0005 <= share < 0.0995 else 0}%}"
