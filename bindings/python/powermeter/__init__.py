"""The joules of your code, from a power meter or the machine's own sensors.

with powermeter.Meter("rapl") as meter:
    with meter.measure("epoch") as epoch:
        train()
    print(epoch.joules)
"""

from ._core import version as __version__
from ._errors import Error, InputError, MeterWarning
from ._logs import read
from ._measurement import Measurement, Results
from ._meter import Batch, Meter

__all__ = ["Batch", "Error", "InputError", "Measurement", "Meter", "MeterWarning", "Results", "__version__", "read"]
