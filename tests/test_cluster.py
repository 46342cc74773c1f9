"""A Dask scheduler and two worker processes on loopback."""

import os
import tempfile
import threading
import time
from importlib.util import find_spec

import numpy as np
import psutil
import pytest

import vocat
from vocat.runtime.parallel import cluster_client, parallel_map


@pytest.fixture
def cluster(require, monkeypatch):
    require(find_spec("distributed"), "the dask extra")
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as local:
        yield local
        cluster_client(local.scheduler_address).close()
        cluster_client.cache_clear()


def test_a_cluster_gives_the_same_results_even_if_a_worker_is_killed(
    cluster, demo, monkeypatch, tmp_path
):
    def study():
        counts = vocat.BagOfWords.named("dSIFT500", n_words=40, n_samples=4000).fit_transform(
            demo.train.paths
        )
        topics = vocat.RandomizedPLSA(n_topics=5, n_models=6).fit_transform(
            counts, demo.train.target
        )
        monkeypatch.setenv("VOCAT_CACHE", tempfile.mkdtemp(dir=tmp_path))
        models = {k: vocat.GMLDA(n_topics=k) for k in (3, 6)}
        search = vocat.compare(demo, np.resize(counts, (len(demo.everything), 40)), models)
        return [counts, topics, *(run.scores for run in search.fits)]

    expected = study()
    monkeypatch.setenv("VOCAT_SCHEDULER", cluster.scheduler_address)
    workers = set(
        parallel_map(lambda _: time.sleep(0.1) or psutil.Process().pid, range(16), remote=True)
    )
    assert len(workers) == 2 and psutil.Process().pid not in workers
    victim, before = psutil.Process(workers.pop()), cluster.scheduler.n_tasks

    def kill_once_busy():
        deadline = time.monotonic() + 60
        while cluster.scheduler.n_tasks < before + 20 and time.monotonic() < deadline:
            time.sleep(0.005)
        victim.kill()

    threading.Thread(target=kill_once_busy, daemon=True).start()
    for ours, theirs in zip(expected, study(), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert not victim.is_running()


def test_a_whole_run_on_a_cluster_writes_the_same_scores(cluster, class_folders, command, tmp_path):
    def scores(name, *options):
        short = ["--feature-set", "dSIFT500", "--chapter", "4", "-p", "n_iter", "20"]
        own = os.environ | {"VOCAT_CACHE": str(tmp_path / f"{name}-cache")}
        command(
            "run", "--dataset", class_folders, *short, "--out", tmp_path / name, *options, env=own
        )
        return (tmp_path / name / "scores/dSIFT500_lda.csv").read_bytes()

    local = scores("local")
    assert cluster.scheduler.n_tasks == 0
    assert scores("remote", "--scheduler", cluster.scheduler_address) == local
    assert cluster.scheduler.n_tasks > 100
