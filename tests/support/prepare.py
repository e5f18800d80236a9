"""Installs the servers that the tests run, and fills Numba's cache."""

from analyticsd.analytics.analyzer import Analyzer
from analyticsd.ingest.sleep import fast_sleep
from analyticsd.stamp import Stamp
from bench.receivers import mosquitto
from bench.rig import install, mediamtx
from tests.support.loading import config_of

if __name__ == "__main__":
    mediamtx()
    mosquitto()
    install("prometheus 2.*")
    fast_sleep.compile_ahead()
    for tracking in ("true", "false"):
        config = config_of({}, "runtime.device=cpu", f"tracking.enabled={tracking}")
        Analyzer.load(config, Stamp())
