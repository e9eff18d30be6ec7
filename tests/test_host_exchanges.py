"""What passes between the worker and a host: saved rows, graphs, and the pipe of requests."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np

from bridge.formats import reading
from bridge.formats.dta_bytes import write_columns
from bridge.hosts.live_stata import _LiveProgram
from bridge.hosts.protocol import Channel
from bridge.hosts.stata_graphs import graph_commands
from bridge.hosts.worker import _Watch
from bridge.report.graph import Layer, Page, Panel


def test_a_large_file_of_an_evaluators_rows_is_read_before_it_is_removed(tmp_path):
    points = 250
    rows = reading.SMALL_FILE_BYTES // (8 * points) + 1
    logs = np.random.default_rng(1).normal(size=(points, rows))

    def save_rows(values, style, keeps_rows):
        names = ["order", *(f"v{k}" for k in range(points))]
        write_columns(tmp_path / "rows.dta", names, [[np.arange(rows, 0.0, -1), *logs[:, ::-1]]])
        return np.zeros((len(values), 5))

    program = SimpleNamespace(
        batch=points,
        _style_at=lambda values: "rows",
        _ask=save_rows,
        _stata=SimpleNamespace(channel=SimpleNamespace(folder=tmp_path)),
    )
    np.testing.assert_array_equal(_LiveProgram.by_row(program, np.zeros((points, 1))), logs)
    assert not (tmp_path / "rows.dta").exists()


def test_an_empty_layer_leaves_the_others_their_styles_and_keys(tmp_path):
    def commands(*layers):
        return list(graph_commands([Page("", [Panel(layers)], 1)], "g", tmp_path / "graph.dta"))

    empty = Layer("points", np.empty(0), np.empty(0), label="none")
    line = Layer("line", np.arange(3.0), np.arange(3.0), label="some")
    assert commands(empty, line) == commands(line)


def test_nothing_that_a_run_starts_can_read_the_hosts_pipe():
    script = """
import subprocess, sys
from bridge.hosts import worker
probe = "import os, stat; print(stat.S_ISFIFO(os.fstat(0).st_mode))"
worker._serve_one = lambda folder, watch: subprocess.run([sys.executable, "-S", "-c", probe])
worker.serve(None)
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        input="first\nsecond\n",
        capture_output=True,
        text=True,
        timeout=60,
        check=True,
    )
    assert done.stdout.split() == ["False", "False"]


def test_the_watch_outlives_a_pulse_that_windows_is_erasing(tmp_path, monkeypatch):
    def stat(path, real=os.stat, **more):
        if str(path).endswith("pulse"):
            raise PermissionError(13, "Access is denied")
        return real(path, **more)

    (channel := Channel(tmp_path)).request_file.touch()
    monkeypatch.setattr(os, "stat", stat)
    watch = SimpleNamespace(_by_pulse=True, _silence=59.9)
    assert not _Watch._is_abandoned(watch, channel) and watch._silence == 0
