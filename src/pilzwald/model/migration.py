"""Files of earlier formats, rewritten as they are loaded. Nothing else knows of those formats."""

from typing import Any

from pilzwald.errors import PilzwaldError


def migrated(document: dict[str, Any], origin: str) -> dict[str, Any]:
    """The result is checked as any file is."""
    try:
        return _from_format_1(dict(document)) if document.get("version") == 1 else document
    except (AttributeError, LookupError, TypeError, ValueError):
        raise PilzwaldError(f"{origin} is damaged: its fields are not those of format 1.") from None


def _from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    """It knew only classes and trees. A table was a tree of one node, and two classes scored the second."""
    classes, terms, statistics = document.pop("classes"), [], []
    for tree in document.pop("trees"):
        output, (t, u) = tree["target"] - (len(classes) == 2), tree.get("table") or (tree["t"], tree["u"])
        statistics.append({"weights": [a + b for a, b in zip(t, u, strict=True)], "sums": [t]})
        if tree.get("table"):
            (node,) = tree["nodes"]
            points = dict(enumerate(tree["points"]))
            of_branch = {branch: points[~child] for branch, child in enumerate(node["children"])}
            table = {"bins": node["bins"], "has_residual": "n" in node.get("names", ())}
            terms.append(
                {"type": "table", "output": output, **table, "points": [[of_branch[b] for b in node["cells"]]]}
            )
        else:
            terms.append({"type": "tree", "output": output, "nodes": tree["nodes"], "points": [tree["points"]]})
    objective = {"loss": "log_loss", "classes": classes, "positive": 1 if len(classes) == 2 else None}
    histograms, summary = document.pop("spreads", []), dict(document["summary"])
    if summary.get("quality"):
        names = {"log_loss": "loss", "guessing_log_loss": "constant_loss"}
        summary["quality"] = {names.get(name, name): value for name, value in summary["quality"].items()}
    return document | {
        "version": 2,
        "objective": objective,
        "summary": summary,
        "terms": terms,
        "statistics": statistics,
        "histograms": histograms,
    }
