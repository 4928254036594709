"""Real servers on loopback, which a test can kill and start again."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from tests.service.plant import PASSWORD, edit_config, until


def program(name, package, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    return found or pytest.skip(f"{name} is not installed (Debian's package is {package})")


def write_authority(path):
    """A new authority, with its certificate in `path`."""
    authority = pytest.importorskip("trustme").CA()
    authority.cert_pem.write_to_path(path)
    return authority


def spoil(fault, monkeypatch):
    """Make the config wrong about the password, or about whom to trust."""
    if fault == "password":
        monkeypatch.setenv("PLANT_PASSWORD", f"{PASSWORD}x")
    elif fault == "another host":
        edit_config("127.0.0.1", "localhost")
    elif fault == "no authority":
        edit_config('trust = "plant-ca.pem"', "")
    else:
        write_authority("plant-ca.pem")


def _is_root():
    return hasattr(os, "geteuid") and os.geteuid() == 0


class Server:
    """It has a folder of its own, since a server that root starts runs under another account."""

    def __init__(self, account=None):
        self.account = account if _is_root() else None
        self.folder, self.process = Path(tempfile.mkdtemp(prefix="pybiooptim-")), None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def certify(self, host="127.0.0.1"):
        issued = write_authority(self.folder / "ca.pem").issue_cert(host)
        issued.cert_chain_pems[0].write_to_path(self.folder / "server.pem")
        issued.private_key_pem.write_to_path(self.folder / "server.key")
        (self.folder / "server.key").chmod(0o600)

    def hand_over(self):
        for path in (self.folder, *self.folder.iterdir()) if self.account else ():
            shutil.chown(path, self.account)

    def launch(self, *command):
        with open(self.folder / "server.log", "ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen(command, cwd=self.folder, user=self.account, **streams)

    def start(self):
        def is_up():
            # What a killed server leaves behind can make the next one give up at first.
            if self.process is None or self.process.poll() is not None:
                self.process = self.launch(*self.command)
            return self.answers()

        until(is_up, lambda: self.log)

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=5):
            return True
        return False

    def kill(self):
        psutil = pytest.importorskip("psutil")
        if self.process and self.process.poll() is None:
            main = psutil.Process(self.process.pid)
            main.suspend()  # so that it starts no more children
            for process in (*main.children(recursive=True), main):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()

    @property
    def log(self):
        return (self.folder / "server.log").read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)
