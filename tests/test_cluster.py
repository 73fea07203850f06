"""Sampling and fitting on a real Dask cluster: two workers of two threads, on the loopback interface."""

import operator
import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import cag_training
from cag_runtime import CagError, Sampler, parallel
from cag_runtime.cli import command
from cag_runtime.parallel import map_on_cluster
from cag_runtime.writers import write

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=2, threads_per_worker=2, **LOCAL) as local, Client(local) as client:
        yield client


@pytest.fixture(scope="module")
def address(client):
    return client.scheduler.address


def test_map_gives_every_result(address):
    assert sorted(map_on_cluster(address, operator.mul, [(2, 3), (2, 3), (4, 5)])) == [6, 6, 20]
    assert list(map_on_cluster(address, operator.mul, [])) == []


def test_shards_hold_what_one_process_writes(address, model_path, tmp_path):
    def sample(name, *more):
        files = [
            "--manifest",
            model_path,
            "--out",
            tmp_path / f"{name}.parquet",
            "--events",
            tmp_path / f"{name}.csv",
        ]
        wanted = ["--n", 18, "--first", 90, "--duration", "3h", "--seed", 0, "--appliance", "Fridge"]
        command.main(list(map(str, [*wanted, *files, *more])), standalone_mode=False)

    sample("one")
    sample("many", "--scheduler", address)
    shards = sorted((tmp_path / "many.csv").iterdir())
    assert [shard.name for shard in shards] == [f"part-{first:03}.csv" for first in range(90, 108, 2)]
    assert pd.concat(map(pd.read_csv, shards), ignore_index=True).equals(pd.read_csv(tmp_path / "one.csv"))
    assert pd.read_parquet(tmp_path / "many.parquet").equals(pd.read_parquet(tmp_path / "one.parquet"))


def test_a_sum_is_one_file_with_the_bytes_of_one_process(address, sampler, tmp_path):
    request = sampler.request(40, "3h", seed=0, sum=True)
    for name, scheduler in (("one.csv", None), ("many.csv", address)):
        write(sampler, request, tmp_path / name, scheduler=scheduler)
    assert (tmp_path / "many.csv").read_bytes() == (tmp_path / "one.csv").read_bytes()


def test_a_worker_killed_in_mid_shard_costs_nothing(client, address, sampler, tmp_path):
    def die_at_the_next_fsync():
        os.fsync = lambda file: ((tmp_path / "died").touch(), os._exit(9))

    client.run(die_at_the_next_fsync, workers=list(client.nthreads())[:1])
    request = sampler.request(32, "6h", seed=0)
    write(sampler, request, tmp_path / "x.npz", scheduler=address)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["died", "x.npz"]
    shards = [dict(np.load(file)) for file in sorted((tmp_path / "x.npz").iterdir())]
    assert [shard["_first"] for shard in shards] == list(range(0, 32, 2))
    for name, watts in sampler.generate(request).items():
        np.testing.assert_array_equal(np.concatenate([shard[name] for shard in shards]), watts)


def test_a_fault_on_a_worker_leaves_no_folder(address, sampler, tmp_path):
    with pytest.raises(CagError, match="timestamps end"):
        write(sampler, sampler.request(4, start="2300-01-01"), tmp_path / "x.nilmtk.h5", scheduler=address)
    assert not list(tmp_path.iterdir())


def test_an_existing_folder_is_kept(address, sampler, tmp_path):
    with pytest.raises(CagError, match="exists"):
        write(sampler, sampler.request(), tmp_path, format="npz", scheduler=address)


def test_fitting_on_a_cluster_gives_the_same_model(address, tmp_path):
    steps, noise = np.arange(2880), np.random.default_rng(0).normal(size=2880)
    data = pd.DataFrame(
        {"fridge": (steps % 90 < 30) * (80 + noise), "kettle": (steps % 400 < 4) * (2000 + 9 * noise)},
        pd.date_range("2027-01-04", periods=2880, freq="1min"),
    )
    identities = []
    for name, options in {"local": {"jobs": 1}, "cluster": {"scheduler": address}}.items():
        run = cag_training.fit(data, tmp_path / name / "run", epochs=3, **options)
        cag_training.export(run, tmp_path / name / "home.json")
        identities.append(Sampler.load(tmp_path / name / "home.json").identity)
    assert identities[0] == identities[1]


def test_a_scheduler_that_goes_away():
    with ThreadPoolExecutor(1) as pool:
        with LocalCluster(n_workers=0, **LOCAL) as local:
            results = pool.submit(list, map_on_cluster(local.scheduler_address, abs, [(1,)]))
            while not results.done() and len(local.scheduler.tasks) < 2:
                time.sleep(0.01)
        with pytest.raises(CagError, match="went away"):
            results.result()


def test_an_address_where_no_scheduler_answers(monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for scheme in ("tcp", "nonsense"):
            with pytest.raises(CagError, match="no Dask scheduler answers"):
                list(map_on_cluster(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}", abs, [(1,)]))


def test_a_missing_dask_names_its_extra(address, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(CagError, match=r"cag-synth\[dask\]"):
        list(map_on_cluster(address, abs, [(1,)]))
