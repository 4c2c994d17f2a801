"""Files of earlier formats, rewritten as they are loaded. Nothing else knows of those formats."""

from typing import Any


def migrated(document: dict[str, Any]) -> dict[str, Any]:
    """The result is not yet checked, so the document may hold anything."""
    if document.get("version") == 1:
        classes = document.get("classes")
        # The points of two classes were always those of the second.
        document = document | {"version": 2, "positive": 1 if isinstance(classes, list) and len(classes) == 2 else None}
    return document
