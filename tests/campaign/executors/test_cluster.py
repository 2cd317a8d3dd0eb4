import socket

import pytest

from noisyvote.campaign.executors import cluster
from noisyvote_hw.errors import DeviceError, InputError
from support.campaigns import campaign, dying_once, noisy, plug_in, units
from support.scenarios import perfect

distributed = pytest.importorskip("distributed", reason="needs the extra noisyvote[dask]")


def local_cluster(workers, **options):
    quiet = {"dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    return distributed.LocalCluster(n_workers=workers, threads_per_worker=2, host="127.0.0.1", **quiet, **options)


def test_workers_need_none_of_the_users_files_and_may_die(tmp_path, monkeypatch):
    own = tmp_path / "own"
    own.mkdir()
    with local_cluster(1) as running:
        scenario = perfect(own, 3, trials=6, faults=[plug_in(own, monkeypatch, dying_once(tmp_path / "died"))])
        connect = cluster._connected

        def hide_the_files(address):
            own.rename(tmp_path / "hidden")
            return connect(address)

        monkeypatch.setattr(cluster, "_connected", hide_the_files)
        remote = campaign(scenario, tmp_path / "remote", dask=running.scheduler_address)
    assert (tmp_path / "died").exists()
    (tmp_path / "hidden").rename(own)
    assert remote == campaign(scenario, tmp_path / "here")


def test_a_scheduler_that_goes_away_ends_the_run(tmp_path):
    with (
        local_cluster(1, processes=False, protocol="tcp://") as running,
        pytest.raises(DeviceError, match="lost touch"),
    ):
        campaign(noisy(500), tmp_path, dask=running.scheduler_address, progress=lambda _: running.close())
    assert 0 < units(tmp_path) < 1000


def test_a_cluster_without_workers_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_FIRST_WORKER_S", 0.2)
    with local_cluster(0) as running, pytest.raises(DeviceError, match="has no workers"):
        campaign(noisy(), tmp_path, dask=running.scheduler_address)


def test_a_cluster_that_scales_up_from_no_workers_runs(tmp_path):
    with local_cluster(0, processes=False, protocol="tcp://") as running:
        running.adapt(minimum=0, maximum=1, interval="100ms")
        remote = campaign(noisy(), tmp_path / "remote", dask=running.scheduler_address)
    assert remote == campaign(noisy(), tmp_path / "here")


def test_an_unreachable_scheduler_is_named_and_the_folder_left_alone(tmp_path):
    campaign(noisy(), tmp_path)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(DeviceError, match=f"no Dask scheduler answers at {address}"):
            campaign(noisy(seed=2), tmp_path, dask=address)
    assert not (tmp_path / "earlier").exists()


def test_workers_and_dask_exclude_each_other(tmp_path):
    with pytest.raises(InputError, match="give one of them"):
        campaign(noisy(), tmp_path, dask="tcp://127.0.0.1:1", workers=2)


@pytest.mark.parametrize("address", ["foo://127.0.0.1:1", "127.0.0.1:x", "127.0.0.1"])
def test_a_bad_address_is_refused(tmp_path, address):
    with pytest.raises(InputError, match="is no address"):
        campaign(noisy(), tmp_path, dask=address)
