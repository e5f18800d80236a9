import os
import shutil
import subprocess
from types import SimpleNamespace

import psutil
import pytest

from analyticsd import interrupts
from analyticsd.interrupts import GpuInterrupts
from bench.placement import away_from_interrupts


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """Writes an IRQ's counts. A second passes between any two readings."""

    def write(irq, actions, *counts):
        (folder := tmp_path / str(irq)).mkdir(exist_ok=True)
        (folder / "actions").write_text(f"{actions}\n")
        (folder / "per_cpu_count").write_text(",".join(map(str, counts)) + "\n")

    monkeypatch.setattr(interrupts, "_IRQS", tmp_path)
    monkeypatch.setattr(interrupts, "time", SimpleNamespace(monotonic=iter(range(99)).__next__))
    return write


def test_only_many_recent_interrupts_of_a_gpu_make_a_core_busy(kernel):
    kernel(30, "eth0", 0, 0, 0, 0)
    kernel(42, "nvidia", 10**9, 0, 0, 0)
    kernel(43, "i801_smbus,nvidia", 0, 0, 0, 0)
    watched = GpuInterrupts()
    kernel(30, "eth0", 0, 90_000, 0, 0)
    kernel(42, "nvidia", 10**9 + 400, 0, 300, 30_000)
    kernel(43, "i801_smbus,nvidia", 0, 0, 300, 0)
    assert watched.busy_cores() == [3, 2]
    assert watched.busy_cores() == []


def test_a_count_that_wraps_or_a_device_that_goes_is_no_error(kernel, tmp_path):
    kernel(42, "nvidia", 2**32 - 1, 0)
    kernel(43, "nvidia", 0, 0)
    watched = GpuInterrupts()
    kernel(42, "nvidia", 9000, 0)
    shutil.rmtree(tmp_path / "43")
    assert watched.busy_cores() == []
    kernel(42, "nvidia", 18_000, 0)
    assert watched.busy_cores() == [0]


def test_counts_since_boot_are_not_taken_for_new_after_a_failed_reading(kernel, tmp_path):
    kernel(42, "nvidia", 10**9)
    watched = GpuInterrupts()
    shutil.rmtree(tmp_path / "42")
    watched.busy_cores()
    kernel(42, "nvidia", 10**9)
    assert watched.busy_cores() == []


def test_a_kernel_that_hides_its_interrupts_has_no_busy_core(monkeypatch, tmp_path):
    monkeypatch.setattr(interrupts, "_IRQS", tmp_path / "absent")
    assert GpuInterrupts().busy_cores() == []


def test_a_benchmark_moves_itself_and_its_cameras_but_not_the_daemon(kernel):
    def interrupt(_):
        kernel(42, "nvidia", *[0] * busy, 30_000)

    if len(allowed := os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    busy, options = max(allowed), {"stdin": subprocess.PIPE}
    kernel(42, "nvidia", *[0] * (busy + 1))
    with subprocess.Popen("cat", **options) as camera, subprocess.Popen("cat", **options) as daemon:
        pids = 0, camera.pid, daemon.pid
        with away_from_interrupts(interrupt, but=[psutil.Process(daemon.pid)]):
            during = list(map(os.sched_getaffinity, pids))
        assert during == [allowed - {busy}, allowed - {busy}, allowed]
        assert list(map(os.sched_getaffinity, pids)) == [allowed] * 3
