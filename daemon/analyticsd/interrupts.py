"""Finds the cores that the GPU's interrupts keep busy.

A busy GPU raises thousands a second, all on one core. The scheduler takes that core for idle, but
on a virtual machine a thread may run there at a tenth of its speed.
"""

import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

_IRQS = Path("/sys/kernel/irq")  # /proc/interrupts is slow to read with many cores
_MANY = 500  # a second; the slower each is handled, the fewer there are


class GpuInterrupts:
    def __init__(self) -> None:
        self._irqs = [irq for irq in _IRQS.glob("*") if "nvidia" in _read(irq / "actions")]
        self._counts, self._counted = self._count(), time.monotonic()

    def busy_cores(self) -> list[int]:
        """Since the last call, the busiest first."""
        before, since = self._counts, self._counted
        self._counts, self._counted = self._count(), time.monotonic()
        many = _MANY * (self._counted - since)
        recent = (self._counts - before).most_common()
        return [core for core, count in recent if count > many and core in before]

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
