from __future__ import annotations

import functools
import html
import inspect
import json
import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from . import _core
from ._errors import Error, warn

if TYPE_CHECKING:
    import pandas

    from ._meter import Meter

Function = TypeVar("Function", bound=Callable[..., Any])

COLUMNS = ("seconds", "joules", "mean_watts", "peak_watts", "coverage")


class Measurement:
    """A stretch of time and its energy, from `Meter.measure`. It is a context manager, and a decorator.

    Once it has ended, it has the members of the command line's JSON. The first look at one waits a moment, for the
    rows that cover it. A figure that is not known is NaN.
    """

    __slots__ = ("__weakref__", "_has_ended", "_members", "_meter", "_window", "name")

    seconds: float
    joules: float
    mean_watts: float
    peak_watts: float
    energy_delay_product: float
    coverage: float
    """The share of the time that was measured. Check that it is 1 before you trust the joules."""
    estimated: float
    """The share in which values were missing, and the next one stood in."""
    percentiles: list[float | None]
    lines: list[dict[str, Any]]
    frames_lost: int
    clipped: int
    warnings: list[str]
    warning_codes: list[str]

    def __init__(self, meter: Meter, name: str) -> None:
        self.name = name
        self._meter: Meter | None = meter
        self._window: _core.Window | None = None
        self._has_ended = False
        self._members: dict[str, Any] | None = None

    def __enter__(self) -> Measurement:
        if self._window is not None or self._meter is None:
            raise Error("a measurement is made only once; call `measure` again", "reused")
        self._window = self._meter._begin(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self._window is not None:
            self._window.end()
        self._has_ended = True
        self._meter = None

    def __call__(self, function: Function) -> Function:
        """Measures each call, and adds it to the meter's `results`."""
        meter = self._meter
        if meter is None or inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("only a new measurement can decorate, and no generator; use `with` around its loop")
        name = self.name or getattr(function, "__qualname__", "")

        @functools.wraps(function)
        def measured(*arguments: Any, **keywords: Any) -> Any:
            with meter.measure(name):
                return function(*arguments, **keywords)

        @functools.wraps(function)
        async def awaited(*arguments: Any, **keywords: Any) -> Any:
            with meter.measure(name):
                return await function(*arguments, **keywords)

        return cast(Function, awaited if inspect.iscoroutinefunction(function) else measured)

    def to_dict(self) -> dict[str, Any]:
        """As the JSON has it, with None for what is not known."""
        if self._members is None:
            if not self._has_ended or self._window is None:
                raise Error(f"the measurement '{self.name}' has not ended; look at it after its `with`", "not_ended")
            self._members = {"name": self.name, **json.loads(self._window.json())}
            for text in self._members["warnings"]:
                warn(text.replace("the window", f"'{self.name}'") if self.name else text)
        return self._members

    def __getitem__(self, member: str) -> Any:
        """Also for `from` and `to`, which are Unix seconds."""
        value = self.to_dict()[member]
        return math.nan if value is None else value

    if not TYPE_CHECKING:

        def __getattr__(self, member: str) -> Any:
            if member not in Measurement.__annotations__:
                raise AttributeError(f"a measurement has no '{member}'")
            return self[member]

    def __repr__(self) -> str:
        if not self._has_ended:
            return f"<Measurement '{self.name}', not ended>"
        return f"<Measurement '{self.name}': {self.joules:.5g} J in {self.seconds:.5g} s, coverage {self.coverage:.4g}>"

    def _repr_html_(self) -> str | None:
        if not self._has_ended:
            return None
        lines = [{**line, "seconds": self.seconds} for line in self.lines]
        for line in lines:
            line["name"] += f" (in {line['inside']})" if "inside" in line else ""
        return _html_table([*lines, {**self.to_dict(), "name": self.name or "Total"}], [self])


class Results(list[Measurement]):
    """Measurements that have ended, in the order in which they began."""

    def to_frame(self) -> pandas.DataFrame:
        """A row for each."""
        import pandas

        members = ["name", "from", "to", *COLUMNS, "estimated", "frames_lost"]
        return pandas.DataFrame([[result[member] for member in members] for result in self], columns=members)

    def _repr_html_(self) -> str:
        more = f"<p>And {len(self) - 60} more, which to_frame() has.</p>" if len(self) > 60 else ""
        return _html_table([result.to_dict() for result in self[:60]], self[:60]) + more


def _html_table(rows: Iterable[dict[str, Any]], results: Iterable[Measurement]) -> str:
    text = "<table><tr><th></th>" + "".join(f"<th>{column}</th>" for column in COLUMNS) + "</tr>"
    for row in rows:
        cells = ("-" if row[column] is None else f"{row[column]:.5g}" for column in COLUMNS)
        text += f"<tr><th>{html.escape(row['name'])}</th>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"
    remarks: dict[str, None] = {}
    for result in results:
        remarks.update((f"Warning, for '{result.name}': {warning}", None) for warning in result.warnings)
        remarks.update(dict.fromkeys(result.to_dict().get("notes", [])))
    return text + "</table>" + "".join(f"<p>{html.escape(remark)}.</p>" for remark in remarks)
