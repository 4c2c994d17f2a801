"""Content into templates. All text is escaped, and the page is allowed to fetch nothing."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

LONGEST_TEXT = 400
SQL_BYTES = 150_000


def report_html(content: dict[str, Any]) -> str:
    script = files("pilzwald.report").joinpath("templates/report.js").read_text("utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _templates().get_template("report.html").render(content, script=Markup(script), script_hash=script_hash)


def notebook_html(content: dict[str, Any]) -> str:
    return _templates().get_template("notebook.html").render(content)


def clip(text: str, longest: int = LONGEST_TEXT) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def _fits(sql: str) -> bool:
    return len(escape(sql).encode()) <= SQL_BYTES


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("pilzwald.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.tests["fitting"] = _fits
    templates.filters |= {
        "clip": clip,
        "count": lambda value: f"{value:.2g}" if 0 < value < 1 else f"{value:,.0f}",
        "percent": lambda value: f"{value:.0%}",
    }
    return templates
