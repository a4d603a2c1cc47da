"""`python -m powermeter` is the command line."""

import os
import sys

from ._logs import PROGRAM

os.execv(PROGRAM, ["powermeter", *sys.argv[1:]])
