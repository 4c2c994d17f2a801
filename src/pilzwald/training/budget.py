"""How the memory budget is spent. Only the table's shape and the settings count, never the machine."""

from typing import NamedTuple

from pilzwald.settings import Settings
from pilzwald.threads import Threads

ROW_BYTES = 52  # Beside the codes: the label, the weights, the cell, and two threads' work on a column.
SCORE_BYTES = 8  # For each class with a score: its odds, whether it is the row's own, and copies for the holdout.
THREAD_BYTES = 32  # For each row, while one more thread reads a column or grows a classic tree.
ENGINE_SHARE = 0.2  # For DuckDB, which works in this process.
SAMPLE_SHARE = 0.4


class Budget(NamedTuple):
    memory: int
    row_bytes: int

    @classmethod
    def of(cls, settings: Settings, n_columns: int, n_classes: int, validated: bool) -> "Budget":
        copies = 2 if validated or settings.max_rules else 1
        n_scores = n_classes if n_classes > 2 else 1
        return cls(settings.memory, copies * 2 * n_columns + ROW_BYTES + SCORE_BYTES * n_scores)

    @property
    def rows(self) -> int:
        """The most rows that fit."""
        return self.memory // self.row_bytes

    @property
    def sample_rows(self) -> int:
        return int(self.rows * SAMPLE_SHARE)

    @property
    def engine_bytes(self) -> int:
        return int(self.memory * ENGINE_SHARE)

    def threads(self, n_jobs: int | None, n_rows: int) -> Threads:
        """For work in which each thread needs memory for every row. Two fit in what a row is allowed."""
        spare = max(0, self.memory - n_rows * self.row_bytes)
        return Threads(min(Threads(n_jobs).count, 2 + spare // (THREAD_BYTES * n_rows)))
