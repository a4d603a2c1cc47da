"""Prints the tables of docs/performance.md that are about Python."""

import contextlib
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import powermeter


def print_overhead() -> None:
    print("| A `with` block, 200,000 times | Microseconds | Times an empty one |\n|---|--:|--:|")

    def empty() -> None:
        with contextlib.nullcontext():
            pass

    def micros_of(block: Callable[[], None]) -> float:
        return 1e6 * timeit.timeit(block, "import gc; gc.enable()", number=200_000) / 200_000

    baseline = micros_of(empty)
    print(f"| Baseline: `contextlib.nullcontext` | {baseline:.2f} | 1.0 |")
    with powermeter.Meter("sim", device="ardupower") as meter:

        def measured() -> None:
            with meter.measure("step"):
                pass

        micros = micros_of(measured)
        print(f"| `meter.measure` | {micros:.2f} | {micros / baseline:.1f} |\n")


def print_losses() -> None:
    print("| Four busy threads, 60 s | Frames | Lost | Coverage |\n|---|--:|--:|--:|")

    def spin() -> None:
        end = time.monotonic() + 60
        while time.monotonic() < end:
            pass

    for device in ("ardupower", "powersensor3"):
        with powermeter.Meter("sim", device=device) as meter, meter.measure() as result, ThreadPoolExecutor(4) as pool:
            for _ in range(4):
                pool.submit(spin)
        print(f"| `{device}` | {meter.totals['frames']} | {meter.totals['frames_lost']} | {result.coverage:g} |")


print_overhead()
print_losses()
