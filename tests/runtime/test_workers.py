"""Sampling in forked workers. Each case has a process of its own, where no other test has left a thread."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="other systems use threads"),
    pytest.mark.usefixtures("model_copy"),
]

# Small requests are to be cut and forked as huge ones are, also on a machine with one core.
PRELUDE = """
import os, signal, threading, time
import numpy as np
from cag_runtime import CagError, Sampler, batches, generation, parallel
from cag_runtime.mains import Mains
from cag_runtime.writers import source, write
generation.BATCH_VALUES, batches.BATCH_VALUES, source.PART_VALUES = 0, 900, 9000
os.cpu_count = lambda: 3
forked = []
os.register_at_fork(after_in_parent=lambda: forked.append(1))
entries = [{"model": "home.json", "appliance": name} for name in ("Fridge", "Server")]
home = Sampler.from_scenario({"appliances": entries})
signal.signal(signal.SIGINT, signal.default_int_handler)
"""


def launch(code, folder):
    """As a user's script, which has no guard on `__main__`."""
    script = folder / "script.py"
    script.write_text(PRELUDE + code)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, script], cwd=folder, text=True, start_new_session=True, **pipes)


def printed(code, folder):
    out, errors = launch(code, folder).communicate(timeout=100)
    assert not errors
    return out.split()


def children(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def test_workers_give_the_values_and_the_bytes_of_one_core(tmp_path):
    code = """
one, three = (home.sample(5, "90h", seed=1, period=750, jobs=jobs) for jobs in (1, 3))
print(len(forked), all(np.array_equal(one[name], three[name]) for name in one))
for noise_w in (0, 2):
    noisy = Sampler(home.loads, Mains(noise_w))
    for ending in ("npz", "h5", "csv", "csv.gz", "parquet", "nilmtk.h5"):
        for jobs in (1, 3):
            before, folder = len(forked), f"{jobs}/{noise_w}"
            request = noisy.request(4, "90h", seed=1, period=750)
            write(noisy, request, f"{folder}/x.{ending}", events=f"{folder}/uses.csv", jobs=jobs)
            assert (len(forked) > before) == (jobs > 1), ending
"""
    assert printed(code, tmp_path) == ["3", "True"]
    files = list(tmp_path.glob("1/*/*"))
    assert len(files) == 14
    for file in files:
        assert file.read_bytes() == (tmp_path / "3" / file.parent.name / file.name).read_bytes(), file


def test_workers_give_the_totals_and_the_sums_of_one_core(tmp_path):
    code = """
for kept in ({"total": True, "period": 750}, {"sum": True}):
    one, three = (home.sample(5, "90h", seed=1, jobs=jobs, **kept).total for jobs in (1, 3))
    print(len(forked), np.array_equal(one, three))
"""
    assert printed(code, tmp_path) == ["3", "True", "6", "True"]


def test_results_that_are_as_large_as_the_work_come_from_threads(tmp_path):
    code = """
print(np.array_equal(*(home.sample(5, "90h", seed=1, jobs=jobs).total for jobs in (1, 2))), len(forked))
"""
    assert printed(code, tmp_path) == ["True", "0"]


def test_a_program_with_threads_of_its_own_is_not_forked(tmp_path):
    code = """
threading.Thread(target=time.sleep, args=(100,), daemon=True).start()
one, two = (home.sample(5, "90h", seed=1, period=750, jobs=jobs).total for jobs in (1, 2))
print(np.array_equal(one, two), len(forked))
"""
    assert printed(code, tmp_path) == ["True", "0"]


def test_a_worker_that_fails_or_is_killed_is_a_plain_error(tmp_path):
    code = """
for fault in (lambda _: Sampler.load("absent.json"), lambda _: os.kill(os.getpid(), signal.SIGKILL)):
    try:
        list(parallel.map_on_cores(2, fault, zip(range(9)), fork=True))
    except CagError as error:
        print(error)
"""
    said = " ".join(printed(code, tmp_path))
    assert "absent.json is missing" in said and "a worker was killed" in said


def test_no_worker_outlives_a_failed_write_or_a_failed_fork(tmp_path):
    code = """
import multiprocessing, resource
resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
kept = []  # As an interactive session keeps them.
def fail(name):
    try:
        write(home, home.request(90, "90h", period=750), name, jobs=3)
    except (OSError, CagError) as error:
        kept.append(error)
    print(len(multiprocessing.active_children()))
for ending in ("npz", "h5", "csv", "parquet", "nilmtk.h5"):
    fail(f"x.{ending}")
def refuse():
    raise BlockingIOError(11, "Resource temporarily unavailable")
calls = iter([os.fork, refuse])
os.fork = lambda: next(calls)()
fail("x.npz")
print(len(kept), kept[-1])
"""
    said = " ".join(printed(code, tmp_path))
    assert said.startswith("0 0 0 0 0 0 6 a worker was killed or could not start")


@pytest.mark.parametrize(
    ("name", "send"),
    [("SIGINT", os.killpg), ("SIGTERM", os.killpg), ("SIGTERM", os.kill), ("SIGKILL", os.kill)],
)
def test_no_worker_outlives_the_command(tmp_path, name, send):
    code = """
import sys
from cag_runtime.cli import main
sys.argv[1:] = "--manifest home.json --n 5000 --duration 30d --period 15min --jobs 2 --out x.npz".split()
main()
"""
    process = launch(code, tmp_path)
    while process.poll() is None and not any(file.stat().st_size > 10**5 for file in tmp_path.glob(".x*")):
        time.sleep(0.01)
    assert len(children(process)) == 2
    send(process.pid, signal.Signals[name])
    errors = process.communicate(timeout=30)[1]  # The pipes close only once the workers have gone too.
    assert "Traceback" not in errors
    if name != "SIGKILL":
        assert process.returncode == 130 and not list(tmp_path.glob("*x.npz*"))
