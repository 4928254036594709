"""No save destroys the model before it, and the kept ones stay few."""

import os
import signal
import stat
import time

import pytest

import pybiooptim as pbo
from pybiooptim.storage import kept_versions, rollback, save_version, version_name
from tests.processes import needs_linux, run_python


@pytest.fixture
def path(tmp_path):
    save_version(pbo.GA(10), tmp_path / "model.pbo", "fit")
    return tmp_path / "model.pbo"


def sizes(path):
    """The model in service, then the kept ones."""
    files = [path, *(kept.path for kept in kept_versions(path))]
    return [pbo.load(file).population_size for file in files]


def test_a_first_save_and_an_unchanged_one_keep_nothing(path):
    save_version(pbo.GA(10), path, "update")
    assert os.listdir(path.parent) == [path.name]
    with pytest.raises(ValueError, match="No earlier version"):
        rollback(path)


def test_a_second_rollback_undoes_the_first(path):
    before = path.read_bytes()
    save_version(pbo.GA(11), path, "update")
    assert rollback(path).replaced_by == "update"
    assert path.read_bytes() == before
    rollback(path)
    assert pbo.load(path) == pbo.GA(11)


def test_a_month_of_saves_keeps_a_week_and_the_model_from_before_the_refit(path):
    save_version(pbo.GA(11), path, "refit")
    for day in range(30):
        noon = time.mktime((2025, 1, 1 + day, 12, 0, 0, 0, 0, -1))
        for save in range(4):
            save_version(pbo.GA(1000 + 10 * day + save), path, "run")
            os.utime(path, (noon, noon))
    assert sizes(path) == [1293, 1292, 1291, 1290, *range(1283, 1232, -10), 10]
    rollback(path, "refit")
    assert pbo.load(path) == pbo.GA(10)


@pytest.mark.parametrize(("days", "restored"), [(1, 10), (30, 15)])
def test_the_saves_of_run_do_not_hide_a_recent_change(path, days, restored):
    os.utime(path, (time.time() - days * 86400,) * 2)
    for size, cause in enumerate(["update", *["run"] * 5], 11):
        save_version(pbo.GA(size), path, cause)
    rollback(path)
    assert pbo.load(path) == pbo.GA(restored)


def test_rollbacks_do_not_push_out_the_model_from_before_a_refit(path):
    for size, cause in enumerate(["refit", "update", "update"], 11):
        save_version(pbo.GA(size), path, cause)
    for _ in range(20):
        rollback(path)
    assert sizes(path) == [13, 12, 13, 12, 12, 10]


def test_a_version_is_chosen_by_number_and_a_wrong_one_is_refused(path):
    for size in (11, 12):
        save_version(pbo.GA(size), path, "update")
    with pytest.raises(ValueError, match=r"to=7 names no kept .* 2 \(before update\), 1 \("):
        rollback(path, 7)
    rollback(path, 1)
    assert pbo.load(path) == pbo.GA(10)


@pytest.mark.parametrize("harm", [os.remove, lambda path: path.write_bytes(b"PK")])
def test_a_lost_or_damaged_model_comes_back(path, harm):
    save_version(pbo.GA(11), path, "update")
    harm(path)
    rollback(path)
    assert pbo.load(path) == pbo.GA(10)


def test_a_damaged_version_is_not_put_back(path):
    save_version(pbo.GA(11), path, "update")
    kept_versions(path)[0].path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="damaged"):
        rollback(path)
    assert pbo.load(path) == pbo.GA(11)


@needs_linux
def test_versions_follow_the_models_access_rights(path):
    path.parent.chmod(0o770)
    for size, mode in ((11, 0o664), (12, 0o600)):
        path.chmod(mode)
        save_version(pbo.GA(size), path, "update")
        assert {stat.S_IMODE(kept.path.stat().st_mode) for kept in kept_versions(path)} == {mode}
    assert stat.S_IMODE(kept_versions(path)[0].path.parent.stat().st_mode) == 0o770
    path.unlink()
    save_version(pbo.GA(13), path, "fit")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@needs_linux
def test_an_access_control_list_stays_on_the_model_and_its_versions(path):
    name = "system.posix_acl_access"
    # The kernel's encoding of: the owner and user 1234 may write, the group and others nothing.
    entries = "01000600ffffffff 02000600d2040000 04000000ffffffff 10000600ffffffff 20000000ffffffff"
    rights = bytes.fromhex(f"02000000 {entries}")
    try:
        os.setxattr(path, name, rights)
    except OSError:
        pytest.skip("this file system has no access control lists")
    save_version(pbo.GA(11), path, "update")
    assert os.getxattr(path, name) == os.getxattr(kept_versions(path)[0].path, name) == rights


@needs_linux
@pytest.mark.parametrize("syncs", range(4))
def test_a_kill_at_any_point_leaves_a_whole_model_and_the_one_before(path, syncs):
    save_version(pbo.GA(11), path, "update")
    code = (
        "import os, pybiooptim as pbo; from pybiooptim.storage import save_version\n"
        f"left = iter(range({syncs}, -1, -1))\n"
        "os.fsync = lambda _: next(left) or os.kill(os.getpid(), 9)\n"
        f"save_version(pbo.GA(12), {str(path)!r}, 'update')"
    )
    assert run_python(code, check=False).returncode == -signal.SIGKILL
    size = pbo.load(path).population_size
    assert size == (12 if syncs == 3 else 11)
    rollback(path)
    assert pbo.load(path) == pbo.GA(size - 1)
    assert len(os.listdir(kept_versions(path)[0].path.parent)) == len(kept_versions(path))


def test_a_sensors_name_changes_with_its_fit_alone(path):
    plant = pbo.datasets.simulate_plant_record(days=22)
    sensor = pbo.SoftSensor("out_cod", ["flow"], "date", None, "8h", "ls-svm", verbose=False)
    name = version_name(sensor.fit(plant.table[:240]))
    sensor.update(plant.table[240:]).save(path)
    assert version_name(pbo.load(path)) == name != version_name(sensor.fit(plant.table))
