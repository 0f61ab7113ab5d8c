"""Rendering a template, and how figures are written wherever a person reads them."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from stream_ids.alerts.reports.words import UNDEFINED, ago, counted, endpoint, figure, span, when


def percent(fraction: float | None) -> str:
    """Two decimals, but never rounded to a perfect 0 or 100."""
    if fraction is None:
        return UNDEFINED
    if 0 < fraction < 0.00005:
        return "<0.01%"
    return ">99.99%" if 0.99995 <= fraction < 1 else f"{fraction:.2%}"


def score(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.3f}"


def environment() -> Environment:
    pages = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(percent=percent, score=score, thousands="{:,}".format, zip=zip)
    pages.filters.update({f.__name__: f for f in (ago, counted, endpoint, figure, span, when)})
    return pages


def render(template: str, **values: Any) -> str:
    return environment().get_template(template).render(values)
