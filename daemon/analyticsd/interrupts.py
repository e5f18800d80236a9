"""Finds the cores that the GPU's interrupts keep busy.

NVDEC raises several for each frame, and all go to one core. The scheduler takes that core for
idle, and a thread that it puts there can stall for 0.1 s or more.
"""

import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

_IRQS = Path("/sys/kernel/irq")  # /proc/interrupts is slow to read with many cores
_MANY = 2000  # a second


class GpuInterrupts:
    def __init__(self) -> None:
        self._irqs = [irq for irq in _IRQS.glob("*") if "nvidia" in _read(irq / "actions")]
        self._counts, self._counted = self._count(), time.monotonic()

    def busy_cores(self) -> list[int]:
        """Since the last call, the busiest first."""
        before, since = self._counts, self._counted
        self._counts, self._counted = self._count(), time.monotonic()
        many = _MANY * (self._counted - since)
        return [core for core, count in (self._counts - before).most_common() if count > many]

    def _count(self) -> Counter[int]:
        counts: Counter[int] = Counter()
        for irq in self._irqs:
            each = _read(irq / "per_cpu_count").replace(",", " ").split()
            counts.update(dict(enumerate(map(int, each))))
        return counts


def _read(path: Path) -> str:
    with suppress(OSError):  # its device has gone
        return path.read_text(errors="replace")
    return ""
