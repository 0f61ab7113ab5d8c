"""Times and sizes as a person reads them. Times are in UTC, as in the logs that they came from."""

from datetime import UTC, datetime

UNDEFINED = "-"
_SPANS = ((86_400, "d"), (3600, "h"), (60, "min"))


def when(time_s: float | None, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    try:
        return UNDEFINED if time_s is None else datetime.fromtimestamp(time_s, UTC).strftime(form)
    except (ValueError, OverflowError, OSError):  # a record's clock can say anything
        return UNDEFINED


def span(seconds: float | None) -> str:
    if seconds is None:
        return UNDEFINED
    for size, unit in _SPANS:
        if seconds >= 2 * size or seconds == size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{round(seconds, 3):.2g} s"


def ago(time_s: float | None, now_s: float) -> str:
    """The date, once that says more."""
    if time_s is None or not -60 < now_s - time_s < 86_400:
        return when(time_s, "%Y-%m-%d %H:%M")
    return "just now" if now_s - time_s < 60 else f"{span((now_s - time_s) // 60 * 60)} ago"


def figure(value: float | str | None) -> str:
    if value is None or isinstance(value, str):
        return UNDEFINED if value is None else value
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def endpoint(ip: str | None, port: int | None) -> str:
    if ip is None or port is None:
        return ip or UNDEFINED
    return f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}"
