import pytest

from pybiooptim.service import log
from tests.service.plant import PASSWORD, Service, fitted


@pytest.fixture(autouse=True)
def sensor(tmp_path, monkeypatch):
    """The sensor in cod.pbo, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PLANT_PASSWORD", PASSWORD)
    log._log_in_hour.cache_clear()
    return fitted()


@pytest.fixture
def start():
    """Starts `pybiooptim run`, and kills it when the test ends."""
    started = []

    def start(*arguments):
        started.append(Service("run", *arguments))
        return started[-1].start()

    yield start
    for service in started:
        service.kill()


@pytest.fixture
def logged(capsys):
    """All that the service in this process has logged so far."""
    parts = []

    def logged():
        parts.append(capsys.readouterr().err)
        return "".join(parts)

    return logged
