"""The number of processors available to this process."""

import math
import os
from pathlib import Path

QUOTA_FILE = Path("/sys/fs/cgroup/cpu.max")


def count_available_cpus() -> int:
    """Return the size of the CPU affinity mask, or the container's CPU quota if that is less."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota, period = QUOTA_FILE.read_text().split() if QUOTA_FILE.exists() else ("max", "")
    return cpus if quota == "max" else min(cpus, math.ceil(int(quota) / int(period)))
