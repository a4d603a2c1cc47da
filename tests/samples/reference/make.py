#!/usr/bin/env python3
"""Writes the made-up files beside it from the meters' protocols, with no code of the drivers or the simulator."""

import json
import math
import random
import struct
from pathlib import Path

here = Path(__file__).parent
rng = random.Random(1)


def random_counts(frames, lines):
    return [[rng.randrange(1024) for _ in range(lines)] for _ in range(frames)]


def write_counts(name, rows):
    header = [f"c{column}" for column in range(len(rows[0]))]
    (here / name).write_text("".join(",".join(map(str, row)) + "\n" for row in [header, *rows]))


def ardupower_frame(counts):
    frame = bytearray()
    for a, b in zip(counts[::2], counts[1::2], strict=False):
        frame += bytes([a & 127, b & 127, rng.randrange(2) << 6 | a >> 7 << 3 | b >> 7])  # Bit 6 is unused.
    if len(counts) % 2:
        frame += bytes([counts[-1] & 127, counts[-1] >> 7])
    frame[0] |= 128
    return bytes(frame)


def write_batched_capture(name, header, frames, period, batch):
    """A capture behind a link that hands bytes over every `batch` seconds, and loses none."""

    def record(kind, seconds, payload=b""):
        return struct.pack("<cqI", kind, 1_700_000_000 * 10**9 + round(seconds * 1e9), len(payload)) + payload

    wire, size = b"".join(frames), len(frames[0])
    capture = b"powermeter capture 1\n" + json.dumps({**header, "calibration": []}).encode() + b"\n"
    sent = batches = 0
    while sent < len(wire):
        batches += 1
        due = int(batches * batch / period * size)
        if header["device"] == "lmg450":  # It sends a whole frame at once.
            due -= due % size
        capture += record(b"D", (batches - 0.5) * batch)
        capture += record(b"F", batches * batch + rng.uniform(0, 0.001), wire[sent:due])
        sent = due
    (here / name).write_bytes(capture + record(b"S", batches * batch + 0.001))


for lines in 1, 5, 16:
    rows = random_counts(300, lines)
    (here / f"ardupower-{lines}.bin").write_bytes(b"".join(map(ardupower_frame, rows)))
    write_counts(f"ardupower-{lines}.counts.csv", rows)

# Four probes, each as its type, voltage code and line. The session has the replies to start and stop.
(here / "ardupower2-report.bin").write_bytes(bytes([4, 0, 1, 14, 0, 2, 13, 0, 3, 11, 0, 1, 6]))
rows = [[0, 1023, 512, 31], *random_counts(676, 4)]
session = bytearray(byte for row in rows for count in row for byte in (count >> 5, count & 31))
session[::8] = bytes(byte | 32 for byte in session[::8])
(here / "ardupower2-session.bin").write_bytes(b"\1" + session + b"\0")
write_counts("ardupower2-session.counts.csv", rows)

write_batched_capture(
    "lmg-batches.capture",
    {"device": "lmg450", "baud": 57600, "options": {"cycle": "0.05"}, "lines": [0, 1, 2, 3]},
    [b"#500016" + struct.pack("<4f", *(rng.uniform(50, 60) for _ in range(4))) + b"\n" for _ in range(200)],
    period=0.05,
    batch=0.100001,
)
write_batched_capture(
    "ardupower-batches.capture",
    {"device": "ardupower", "baud": 115200, "options": {}, "lines": list(range(16))},
    [ardupower_frame([300 + count // 64 for count in row]) for row in random_counts(2500, 16)],
    period=240 / 117647,
    batch=0.102,
)

# 1,500 frames of a PMD-USB. It prints the figures that the test expects.
clock, wire, steps, watts = 60000, b"", [], []
for frame in range(1500):
    steps.append(rng.randrange(600, 628))
    clock += steps[-1]
    amperes = [-2, 3, 12, 180 + round(60 * math.sin(frame / 100))]
    counts = [(rng.randrange(1580, 1600), level + rng.randrange(3)) for level in amperes]
    wire += struct.pack("<H8h", clock % 65536, *(count * 16 for line in counts for count in line))
    watts.append([volts * 0.007568 * current * 0.0488 for volts, current in counts])
(here / "pmd.bin").write_bytes(wire)
steps[0] = sum(steps[1:]) / len(steps[1:])  # The first frame stands for one period.
seconds = sum(steps) / 2934500
means = [sum(row[line] * step for row, step in zip(watts, steps, strict=False)) / sum(steps) for line in range(4)]
print(f"pmd.bin: {sum(means) * seconds:.4f} J in {seconds:.5f} s;", *(f"{mean:.3f} W" for mean in means))
