"""The processor's name, which belongs beside every figure."""

import platform
import re
from pathlib import Path


def processor() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    named = re.search(r"model name\s*: (.*)", text)
    features = [one for one in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if f" {one} " in text]
    name = named[1] if named else platform.processor() or platform.machine()
    return f"{name} ({', '.join(features)})" if features else name
