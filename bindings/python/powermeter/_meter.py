from __future__ import annotations

import os
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from . import _core
from ._errors import Error, warn
from ._measurement import Measurement, Results
from ._options import Value, as_text

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MOST_RESULTS = 10_000

_latest: weakref.WeakValueDictionary[str, Meter] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class Batch:
    """Consecutive rows. `values` and `counts` have a row for each of `times`, and a cell for each of `columns`."""

    columns: list[str]
    times: NDArray[np.float64]
    """Unix seconds. A value stands for the time since the row before."""
    values: NDArray[np.float64] | None
    """NaN where one is missing. None if the meter has no calibration."""
    counts: NDArray[np.uint16] | None
    """The converter's readings, if the meter gives them."""


class Meter:
    """A source of watts, which is read in the background until it is closed or collected.

    `source` is a port, an address, "sim", a capture, a meter of the configuration, or "rapl", "hwmon" or "nvml".
    The options are those of `powermeter stream`, such as `device="ardupower"`, `lines="0-3"`, `cycle=0.5` or
    `output="run.csv"`. Times are seconds, a `timedelta`, or text such as "100ms".
    """

    def __init__(self, source: str | os.PathLike[str] = "", /, **options: Value) -> None:
        given = {key: as_text(value) for key, value in options.items() if value is not None}
        source = os.fspath(source) or given.pop("port", "") or given.pop("meter", "")
        try:
            self._core = _core.Meter(source, given)
        except Error as error:
            # A notebook's cell that runs again still has its last meter, under the very name that it is about to set.
            earlier = _latest.get(source)
            if error.code not in ("port_busy", "log_busy") or earlier is None or earlier.closed:
                raise
            warn(f"the earlier Meter on {source} is closed, to make way for this one")
            earlier.close()
            self._core = _core.Meter(source, given)
        self._gaps_told = 0
        self._kept: list[Measurement] = []
        self._others: weakref.WeakSet[Measurement] = weakref.WeakSet()
        self._finish = weakref.finalize(self, _close, self._core, self._kept, self._others)
        _latest[source] = self
        _tell(self._core)

    def measure(self, name: str = "") -> Measurement:
        """For `with meter.measure("epoch") as epoch:`, or as `@meter.measure("step")` on a function.

        Measurements may nest and overlap, on any threads. Each has all that the meter saw meanwhile.
        """
        if not isinstance(name, str):
            raise TypeError("a measurement's name is text; as a decorator, write @meter.measure()")
        return Measurement(self, name)

    @property
    def results(self) -> Results:
        """Those of the first 10,000 measurements that have ended."""
        if self._is_full():
            warn(f"`results` has only the first {MOST_RESULTS:,} measurements; keep later ones yourself")
        return Results(result for result in self._kept if result._has_ended)

    @property
    def columns(self) -> list[str]:
        """As a log would have them, such as "cpu_W"."""
        return self._core.columns

    @property
    def totals(self) -> dict[str, int]:
        """How many `frames` have come so far, and the counts of all that went wrong, such as `frames_lost`."""
        return self._core.totals()

    @property
    def closed(self) -> bool:
        return not self._finish.alive

    def batches(self) -> Iterator[Batch]:
        """The rows as they come, until the source ends. It is for one thread at a time, and warns of gaps."""
        while True:
            rows = self._core.read()
            totals = self.totals
            gaps_before, self._gaps_told = self._gaps_told, totals["gaps"]
            if totals["gaps"] > gaps_before:
                lost = totals["frames_lost"] + totals["rows_dropped"]
                warn(f"rows or cells are missing; {lost} rows are lost so far")
            if rows is None:
                return
            yield Batch(self.columns, rows[0] / 1e6, rows[1], rows[2])

    __iter__ = batches

    def close(self) -> None:
        """Ends what is still being measured, waits for its rows, and then stops the meter and frees its port."""
        self._finish()

    def __enter__(self) -> Meter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _is_full(self) -> bool:
        return len(self._kept) >= MOST_RESULTS

    def _begin(self, measurement: Measurement) -> _core.Window:
        window = self._core.section(measurement.name)
        if self._is_full():
            self._others.add(measurement)
        else:
            self._kept.append(measurement)
        return window


def _tell(core: _core.Meter) -> None:
    for text in core.take_warnings():
        warn(text)


def _close(core: _core.Meter, kept: list[Measurement], others: weakref.WeakSet[Measurement]) -> None:
    if core.is_foreign():
        return
    measurements = [*kept, *others]
    try:
        for measurement in measurements:
            measurement.__exit__()
        # A window that lacks its figures would keep the log open.
        for measurement in measurements:
            if measurement._window is not None:
                measurement._window.json()
    finally:
        core.close()
    _tell(core)
