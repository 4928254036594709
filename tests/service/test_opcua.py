"""The manual's OPC UA recipe against asyncua's server."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pybiooptim as pbo
from tests.service import plant
from tests.service.plant import PASSWORD, ROOT, edit_config, record, serving
from tests.service.servers import Server, program

pytest.importorskip("asyncua")

NODES = {"flow": "FT101", "in_cod": "AT102"}
ZONE = "Europe/Berlin"


def make_certificate(folder, name):
    """With the manual's command."""
    page = (ROOT / "docs" / "service.md").read_text(encoding="utf-8")
    line = re.search(r"```sh\nopenssl (.*?)```", page, re.S)[1].replace("\\\n", " ")
    line = line.replace("client-key", f"{name}-key").replace("client.pem", f"{name}.pem")
    for words in (line, f"x509 -in {name}.pem -outform der -out {name}.der"):
        command = [program("openssl", "openssl"), *shlex.split(words)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


class OpcUa(Server):
    def launch(self, *command):
        (self.folder / "ready").unlink(missing_ok=True)
        return super().launch(*command)

    def answers(self):
        return (self.folder / "ready").exists()

    def log_values(self, values, labs=None, nodes=NODES, is_good=True):
        rows = [(time, nodes[tag], value) for time, tag, value in values.itertuples(index=False)]
        if labs is not None:
            rows += [(time, "Lab.COD", value) for time, value in labs.itertuples(index=False)]
        listed = [[time.tz_localize(ZONE).isoformat(), *rest, is_good] for time, *rest in rows]
        (draft := self.folder / "draft").write_text(json.dumps(listed))
        draft.rename(self.folder / f"{len(list(self.folder.glob('*.values'))):03}.values")

    def results(self):
        """A value may be written twice, but never differently."""
        path = self.folder / "written"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in dict.fromkeys(lines)]


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    for name in ("server", "client", "stranger"):
        make_certificate(folder, name)
    return folder


@pytest.fixture
def server(certificates, monkeypatch):
    monkeypatch.setenv("SERVER_PASSWORD", PASSWORD)
    with OpcUa() as server:
        for folder in (server.folder, Path()):
            shutil.copytree(certificates, folder, dirs_exist_ok=True)
        server.command = [
            sys.executable,
            Path(__file__).with_name("opcua_server.py"),
            str(server.port),
        ]
        server.start()
        plant.recipe("opc.tcp", server.port)
        yield server


def test_a_month_gives_replays_answers_although_server_and_service_are_killed(
    server, sensor, start
):
    first, second, third = plant.thirds()
    service = start("cod.pbo", "--config", "plant.toml")
    server.log_values(*first[:2])
    service.until(lambda: len(server.results()) == first[2])
    server.kill()
    service.until_logged("will be tried again")
    server.log_values(*second[:2])
    server.start()
    service.until(lambda: len(server.results()) > first[2])
    service.kill()
    server.log_values(*third[:2])
    service.start().until(lambda: len(server.results()) >= third[2])

    month, written = record()[1][: third[2]], pd.DataFrame(server.results())
    expected = sensor.replay(month)
    assert set(written) == {"time", "Soft.COD", "Soft.COD.Upper", "Soft.COD.Status"}
    assert pd.to_datetime(written["time"]).tolist() == month["date"].dt.tz_localize(ZONE).tolist()
    for node, name in (("Soft.COD", "prediction"), ("Soft.COD.Upper", "upper")):
        np.testing.assert_allclose(written[node].str[0].astype(float), expected[name], rtol=1e-5)
        assert written[node].str[1].tolist() == (expected["status"] == "ok").tolist()
    assert written["Soft.COD.Status"].str[0].tolist() == expected["status"].tolist()
    plant.assert_has_learned(month)
    plant.assert_no_password()


def test_what_is_wrong_with_the_server_or_the_config_is_said(server, logged, monkeypatch):
    server.log_values(*next(plant.thirds())[:2])
    right = Path("plant.toml").read_text()
    for old, new, words in [
        ('trust = "server.der"', "", "server's certificate as `trust`"),
        ("s=Soft.COD.Upper", "s=Typo", "no variable with the node id"),
        ("upper =", "uper =", "has no 'uper'"),
        ("s=Soft.COD.Upper", "s=Soft.COD.Good", "must be a Double"),
        ('in_cod = "ns=2;s=AT102"', "", "no node for"),
        ("s=Soft.COD.Upper", "s=FT101", "would write to what"),
    ]:
        Path("plant.toml").write_text(right.replace(old, new))
        with pytest.raises(ValueError, match=words), serving() as service:
            service.turn()
    Path("plant.toml").write_text(right.replace("server.der", "stranger.der"))
    with serving() as service:
        service.until(lambda: "certificate is not the one" in logged())
    Path("plant.toml").write_text(right)
    monkeypatch.setenv("PLANT_PASSWORD", f"{PASSWORD}x")
    with serving() as service:
        service.until(lambda: "BadUserAccessDenied" in logged())
    assert server.results() == []
    plant.assert_no_password(logged())


def test_a_controller_with_no_history_that_takes_bare_values(server, logged):
    """The second reading leaves `in_cod` as it was, and the third is not of good quality."""
    (server.folder / "bare").touch()
    edit_config("s=FT101", "s=Live.Flow")
    edit_config("s=AT102", "s=Live.COD")
    live, times = {"flow": "Live.Flow", "in_cod": "Live.COD"}, record()[1]["date"]
    values = [(times[0], "flow", 3000.0), (times[0], "in_cod", 400.0), (times[1], "flow", 3100.0)]
    values = pd.DataFrame([*values, (times[2], "flow", 0.0)])
    server.kill()  # so that no client sees the nodes before they have values
    server.log_values(values[:2], nodes=live)
    server.start()
    with serving() as service:
        service.until(lambda: "must name one for `quality`" in logged())
    edit_config("status =", 'quality = "ns=2;s=Soft.COD.Good"\nstatus =')
    with serving() as service:
        for count in (2, 3):
            service.until(lambda due=count - 1: len(server.results()) == due)
            server.log_values(values[count : count + 1], nodes=live, is_good=count == 2)
        service.until(lambda: len(server.results()) == 3)
    assert server.results()[-1]["Soft.COD.Status"][0] == "missing_input"
    for written in server.results():
        assert written["Soft.COD.Good"][0] == (written["Soft.COD.Status"][0] == "ok")
    expected = [[3000, 400], [3100, 400], [np.nan, 400]]
    np.testing.assert_array_equal(pbo.load("cod.pbo").memory_.rows.x[-3:], expected)
