"""A save replaces the old file whole or not at all."""

import errno
import os
import signal
import stat
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

import pybiooptim as pbo
from pybiooptim.storage import atomic, locked
from tests.processes import needs_posix, needs_windows


@pytest.fixture
def path(tmp_path):
    pbo.save(pbo.GA(10), tmp_path / "model.pbo")
    return tmp_path / "model.pbo"


def python(code, path):
    start = "import os, sys, pybiooptim as pbo; path = sys.argv[1]\n"
    return subprocess.Popen([sys.executable, "-c", start + code, path], stderr=subprocess.PIPE)


@needs_posix
def test_a_kill_during_a_save_leaves_the_old_model_and_no_lock(path):
    code = (
        "os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
        "from pybiooptim.storage import locked\n"
        "with locked(path): pbo.save(pbo.GA(20), path)"
    )
    with python(code, path) as process:
        assert process.wait() == -signal.SIGKILL
    with locked(path):
        assert pbo.load(path) == pbo.GA(10)


@needs_posix
def test_a_write_that_runs_out_of_room_leaves_the_old_model(path):
    code = (
        "import resource; model, save = pbo.GA(20), pbo.save\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)); save(model, path)"
    )
    with python(code, path) as process:
        assert f"File too large: '{path}'" in process.communicate()[1].decode()
    assert pbo.load(path) == pbo.GA(10)
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_failure_at_the_last_moment_leaves_the_old_model(path, monkeypatch, error):
    def fail(_):
        raise error

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        pbo.save(pbo.GA(20), path)
    assert pbo.load(path) == pbo.GA(10)
    assert os.listdir(path.parent) == [path.name]


@needs_posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_save_keeps_the_permissions_and_follows_a_link(path, mode):
    link = path.with_name("current.pbo")
    link.symlink_to(path.name)
    path.chmod(mode)
    pbo.save(pbo.GA(20), link)
    assert link.is_symlink()
    assert pbo.load(path) == pbo.GA(20)
    assert stat.S_IMODE(path.stat().st_mode) == mode


def test_a_new_file_has_the_usual_permissions(path):
    path.with_name("usual").touch()
    assert path.stat().st_mode == path.with_name("usual").stat().st_mode


def test_a_read_only_file_is_not_replaced(path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # a mode would not stop root
    with pytest.raises(PermissionError):
        pbo.save(pbo.GA(20), path)
    assert pbo.load(path) == pbo.GA(10)


@needs_posix
def test_a_pipe_is_written_to_and_not_replaced(path):
    pipe, received = path.with_name("pipe"), []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    pbo.save(pbo.GA(10), pipe)
    reader.join(10)
    assert received == [path.read_bytes()]


def test_changes_under_the_lock_are_never_lost(path):
    code = (
        "import time; from pybiooptim.storage import locked\n"
        "for _ in range(15):\n"
        "    with locked(path):\n"
        "        size = pbo.load(path).population_size; time.sleep(0.02)\n"
        "        pbo.save(pbo.GA(size + 1), path)"
    )
    with python(code, path) as first, python(code, path) as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert pbo.load(path) == pbo.GA(40)


def test_a_save_waits_for_a_reader_to_let_go(path):
    with path.open("rb") as reader:
        threading.Timer(0.5, reader.close).start()
        pbo.save(pbo.GA(20), path)
    assert pbo.load(path) == pbo.GA(20)


@needs_windows
@pytest.mark.parametrize("write", [atomic.check_writable, lambda to: pbo.save(pbo.GA(20), to)])
def test_a_file_that_stays_open_is_named_and_left_as_it_was(path, write):
    with path.open("rb"), pytest.raises(PermissionError, match="open in another program") as caught:
        write(path)
    assert caught.value.filename == str(path)
    assert pbo.load(path) == pbo.GA(10)
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can change account")
def test_accounts_that_share_a_model_each_take_the_lock():
    # The first change, as root, imports what the other accounts may not be able to read.
    code = (
        "from pybiooptim.storage import locked, save_version\n"
        "os.umask(0o077); os.setgroups([1000])\n"
        "for account in (0, 1001, 1002, 1001):\n"
        "    os.seteuid(0); os.setegid(account); os.seteuid(account)\n"
        "    with locked(path):\n"
        "        save_version(pbo.GA(pbo.load(path).population_size + 1), path, 'update')\n"
        "os.seteuid(0)"
    )
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are private
        path = Path(folder, "model.pbo")
        pbo.save(pbo.GA(10), path)
        for shared, mode in ((path.parent, 0o770), (path, 0o660)):
            os.chown(shared, 1001, 1000)
            shared.chmod(mode)
        with python(code, path) as process:
            assert process.communicate()[1].decode() == ""
        assert pbo.load(path) == pbo.GA(14)
        assert (path.stat().st_gid, stat.S_IMODE(path.stat().st_mode)) == (1000, 0o660)
