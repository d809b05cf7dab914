"""The machine that a result was measured on."""

import platform
from pathlib import Path


def processor() -> str:
    """Its model name. On Linux `platform.processor` gives the architecture at most."""
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor())
