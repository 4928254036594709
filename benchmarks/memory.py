"""This process's memory, on Linux. `ru_maxrss` can report the parent's peak instead."""

import re
from pathlib import Path


def megabytes(key):
    """The key VmRSS gives what is in use, and VmHWM its peak."""
    return int(re.search(key + r":\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
