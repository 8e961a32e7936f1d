"""The benchmarks still run. Each checks for itself that all its work was done, and no timing is asserted."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

WORKLOADS = Path(__file__).resolve().parents[1] / "benchmarks/workloads.py"


@pytest.mark.parametrize("workload", ["chain", "fanout", "many", "latency", "agents"])
def test_each_workload_runs_at_a_small_size(sqlite_url, workload):
    options = ["--db", sqlite_url, "--workload", workload, "--size", "4", "--repeat", "1"]
    done = subprocess.run([sys.executable, WORKLOADS, *options], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert figures["value"] > 0
    if workload == "agents":
        assert figures["bytes"] > 4 * 20 * 1024  # the replies were stored, even if they were compressed
