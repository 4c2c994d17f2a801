"""Every setting's default, range and help text. The command's flags are made from this class."""

import json
import math
import re
import tomllib
from dataclasses import Field, asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import msgspec

from pilzwald.errors import PilzwaldError, closest
from pilzwald.limits import MAX_CELLS, MAX_DEPTH, MAX_DRAWS, MAX_SEARCH

# For each method, its module in `learners`, which has `fit`, and its defaults.
LEARNERS: dict[str, tuple[str, dict[str, Any]]] = {
    "boosted": ("boosting.learner", {"effort": 3, "n_dims": 8, "n_cat": 8}),
    "classic": (
        "classic.learner",
        {"n_trees": 10, "n_dims": 3, "n_cat": 3, "n_rep": 5, "max_eval_fit": 1000, "min_eval_fit": 10}
        | {"calcs_per_dim": 5000, "max_depth": 20, "max_nodes": 50, "spore_diff": 1.0},
    ),
}
METHOD_DEFAULTS = {name: defaults for name, (_, defaults) in LEARNERS.items()}
if TYPE_CHECKING:
    Method = str
else:
    Method = Literal[*LEARNERS]


def _setting(text: str, low: float = -math.inf, high: float = math.inf, default: Any = None, like: str = "") -> Any:
    """`like` says what the values are, where a range does not."""
    return field(default=default, metadata={"help": text, "low": low, "high": high, "like": like})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to train. A setting that is None is left to the method. `Settings.of` checks what a user gives."""

    method: Method = _setting(  # noqa: RUF009
        "Whether each tree mends the mistakes of earlier ones, or all are independent.",
        default="boosted",
        like=" or ".join(LEARNERS),
    )
    loss: str | None = _setting(
        "For a number: squared, absolute, quantile, poisson, gamma or tweedie. For classes: log_loss. "
        "By default the target's values decide between log_loss and squared.",
        like="the name of a loss",
    )
    quantile: float | None = _setting("The quantile that the loss quantile predicts, such as 0.9.", 0.001, 0.999)
    power: float | None = _setting("The power of the loss tweedie. By default 1.5.", 1.001, 1.999)
    interval: float | None = _setting("Add low and high, between which this share of the values lie.", 0.01, 0.999)
    effort: int | None = _setting("From 1, quick and small, to 5, most accurate.", 1, 5)
    n_trees: int | None = _setting(
        "Trees for each class; two classes share one set. Boosting finds its own number.", 1, 100_000
    )
    n_dims: int | None = _setting("Most columns in one node's combination.", 1, 12)
    n_cat: int | None = _setting("Most bins for a column in one node, besides the missing bin.", 2, 64)
    n_rep: int | None = _setting("Times that a node repeats its search; the median decides.", 1, 99)
    max_eval_fit: int | None = _setting("Most rows that a node samples from each side.", 2, 1_000_000)
    min_eval_fit: int | None = _setting("Fewest rows on each side that a node needs.", 1)
    calcs_per_dim: int | None = _setting("Most combinations tried for each size.", 1, 100_000_000)
    max_depth: int | None = _setting("Most nodes on the path to a spore.", 1, MAX_DEPTH)
    max_nodes: int | None = _setting("Most nodes in a tree; the most mixed branches get them first.", 1)
    spore_diff: float | None = _setting(
        "Cells merge while their diffs are closer than this: 0 merges none, 1 leaves two branches.", 0
    )
    neutral_faktor: float | None = _setting(
        "Make three-way nodes: cells that lean less than this go to a neutral branch.", 0, 1
    )
    max_rules: int | None = _setting("Make the best model of at most so many rules, for people to read.", 1, 1000)
    monotone: dict[str, Literal[1, -1]] | None = _setting(  # noqa: RUF009
        "Columns with which a number or a two-class score may only rise (1) or only fall (-1).",
        like="1 or -1 for each column",
    )
    memory: int = _setting(
        "Most memory to train in, such as 500MB. For a table that needs more, the engine does the passes.",
        10**6,
        default=2 * 10**9,
        like="a size of 1MB or more, such as 500MB or 4GB",
    )
    random_state: int = _setting("Seed. One seed gives one model file.", 0, 2**63 - 1, default=0)
    n_jobs: int | None = _setting(
        "Threads; -1 or unset for all allowed cores. Never changes the model.", like="a number of threads, or -1"
    )

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        """Check the user's settings, and fill in the method's defaults."""
        known = {setting.name: setting for setting in fields(cls)}
        given = {name: value for name, value in given.items() if value is not None}
        for name in given:
            if name not in known:
                raise PilzwaldError(f'There is no setting "{name}". {closest(name, known)}')
        checked = {name: _checked(known[name], value) for name, value in given.items()}
        settings = cls(**METHOD_DEFAULTS[checked.get("method", cls.method)] | checked)
        settings._check_together()
        return settings

    def recorded(self) -> dict[str, Any]:
        """What the model file keeps: all that can change the model, but for the loss, which its objective has."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return {name: value for name, value in given.items() if name not in ("n_jobs", "loss")}

    def idle(self) -> list[str]:
        """The settings that were given, but that the method does not read."""
        names = ("effort",) if self.method == "classic" else ("n_rep", "min_eval_fit", "neutral_faktor")
        return [name for name in names if getattr(self, name) is not None]

    def integer(self, name: str) -> int:
        """A whole-number setting for which the method has a default."""
        return int(getattr(self, name))

    def _check_together(self) -> None:
        if self.n_jobs == 0:
            raise PilzwaldError("Setting n_jobs is 0, but should be a number of threads, or -1 for all.")
        if self.monotone and self.method == "classic" and not self.max_rules:
            raise PilzwaldError("Classic scores are counts, and cannot be monotone. Use method boosted, or max_rules.")
        if self.method == "classic":
            self._check_classic_node()

    def _check_classic_node(self) -> None:
        """Boosting has no such check: it sizes its tables and samples by the rows, and these settings only cap them."""
        n_dims, width, rows = self.integer("n_dims"), self.integer("n_cat") + 1, self.integer("max_eval_fit")
        if (cells := width**n_dims) > MAX_CELLS:
            raise PilzwaldError(
                f"n_dims={n_dims} with n_cat={self.n_cat} makes tables of {cells:,} cells, "
                f"and the limit is {MAX_CELLS:,}. Lower one of them."
            )
        if (draws := self.integer("n_rep") * rows) > MAX_DRAWS:
            raise PilzwaldError(
                f"n_rep={self.n_rep} with max_eval_fit={rows} draws {draws:,} rows for each node, "
                f"and the limit is {MAX_DRAWS:,}. Lower one of them."
            )
        if self.integer("calcs_per_dim") > (most := MAX_SEARCH // (rows * n_dims * cells // width)):
            raise PilzwaldError(
                f"With n_dims={n_dims}, n_cat={self.n_cat} and max_eval_fit={rows}, a node would search too long: "
                f"calcs_per_dim is {self.calcs_per_dim}, and the limit is {most}. Lower one of the four."
            )


def _checked(setting: Field[Any], given: Any) -> Any:
    low, high = setting.metadata["low"], setting.metadata["high"]
    try:
        plain = msgspec.to_builtins(given, enc_hook=lambda number: number.item())  # Grids hold NumPy's numbers.
        value = msgspec.convert(_bytes(plain) if setting.name == "memory" else plain, setting.type, strict=False)
        if isinstance(value, str | dict) or (low <= value <= high and abs(value) < 2**63):
            return value
    except (AttributeError, OverflowError, TypeError, ValueError):
        pass
    number = "a number" if setting.type == float | None else "a whole number"
    span = f"from {low:,} to {high:,}" if high < math.inf else f"of {low:,} or more"
    rule = setting.metadata["like"] or f"{number} {span}"
    raise PilzwaldError(f"Setting {setting.name} is {given!r:.80}, but should be {rule}.")


def _bytes(size: Any) -> Any:
    """500MB is 500,000,000 bytes, and 1GiB is 2**30. Anything else is left as it is."""
    match = re.fullmatch(r"(\d*\.?\d+) *([kmgt])(i?)b?", str(size).strip().lower())
    return round(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2])) if match else size


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a TOML or JSON file, not yet checked. Names may be spelt as the flags are."""
    parse = json.loads if path.suffix.lower() == ".json" else tomllib.loads
    try:
        given = parse(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise PilzwaldError(f"{path} is not a settings file in TOML (n_dims = 2) or JSON: {error}") from None
    if not isinstance(given, dict):
        raise PilzwaldError(f"{path} should hold names of settings with their values.")
    return {name.lower().replace("-", "_"): value for name, value in given.items()}
