import os
import sys
import warnings


class Error(Exception):
    """A failure at run time. Its message is the command line's, and `code` is a stable name for its kind."""

    def __init__(self, message: str, code: str = "failed") -> None:
        super().__init__(message)
        self.code = code


class InputError(Error, ValueError):
    """A bad argument or file, so that trying again cannot help."""


class MeterWarning(UserWarning):
    """A reason to doubt a figure."""


def warn(text: str) -> None:
    """Blames the first line outside this package."""
    level = 1
    frame = sys._getframe()
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame = frame.f_back
        level += 1
    warnings.warn(text, MeterWarning, stacklevel=level)
