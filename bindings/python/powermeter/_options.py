import os
from collections.abc import Iterable
from datetime import datetime, timedelta

Value = str | float | bool | timedelta | datetime | os.PathLike[str] | Iterable[str | int] | None


def as_text(value: Value) -> str:
    """As it would be typed on the command line."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.6f}s"
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Iterable):
        return ",".join(map(str, value))
    return str(value)
