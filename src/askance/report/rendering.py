"""Filling in the templates of every page."""

import re
from typing import Any

import jinja2
from markupsafe import Markup, escape

from askance.report.text import LEVEL_NAMES


def rendered(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("askance.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["minus"] = lambda text: str(text).replace("-", "\N{MINUS SIGN}")
    environment.filters["with_code"] = _with_code
    return environment.get_template(template).render(level_names=LEVEL_NAMES, **values)


def _with_code(text: str) -> Markup:
    """Sentences are written for a terminal, with backticks round what is to be typed."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))
