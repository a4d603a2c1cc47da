from __future__ import annotations

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from ._errors import Error, InputError, warn
from ._options import Value, as_text

if TYPE_CHECKING:
    import pandas

PROGRAM = Path(__file__).with_name("powermeter")


def read(*logs: str | os.PathLike[str], **options: Value) -> pandas.DataFrame:
    """The watts of any log that `powermeter report` reads, also another tool's.

    The columns are `time` in Unix seconds, and `NAME_W` for each line. The index has the same times as dates.
    `attrs["events"]` has the markers and gaps. The options are those of `report`, such as `lines="0-3"`,
    `from_="10s"` or `zone="UTC"`.
    """
    import pandas

    flags = []
    for key, value in options.items():
        flag = "--" + key.rstrip("_").replace("_", "-")
        repeats = key in ("watts", "device_column", "inside")
        for item in value if repeats and isinstance(value, list | tuple) else [value]:
            if item is not None and item is not False:
                flags.append(flag if item is True else f"{flag}={as_text(item)}")
    with tempfile.TemporaryDirectory(prefix="powermeter-") as folder:
        path = Path(folder, "log.csv")
        _run(["export", "-o", str(path), *flags, "--", *map(as_text, logs)])
        frame = pandas.read_csv(path, float_precision="round_trip", dtype=float, encoding_errors="replace")
        events = Path(folder, "log.csv.events.jsonl")
        frame.attrs["events"] = list(map(json.loads, events.read_bytes().splitlines())) if events.exists() else []
    micros = (frame["time"] * 1e6).round().astype("int64")
    frame.index = pandas.DatetimeIndex(pandas.to_datetime(micros, unit="us", utc=True), name="date")
    if gaps := sum(event["type"] == "gap" for event in frame.attrs["events"]):
        warn(f'the log has {gaps} gap(s), which attrs["events"] lists')
    return frame


def _run(arguments: list[str]) -> None:
    done = subprocess.run([PROGRAM, *arguments], stderr=subprocess.PIPE, encoding="utf-8", errors="replace")
    if done.returncode != 0:
        message = done.stderr.rpartition("powermeter: error: ")[2].strip()
        raise InputError(message, "bad_input") if done.returncode == 2 else Error(message)
    for line in done.stderr.splitlines():
        if line.startswith("powermeter: warning: "):
            warn(line.removeprefix("powermeter: warning: "))
