import pytest

from pybiooptim import read_table


@pytest.fixture
def save(tmp_path):
    """Write text to a file and return its path."""

    def write(text, name="data.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def read(save):
    """Read text as a file."""
    return lambda text, /, **options: read_table(save(text), **options)


@pytest.fixture
def notes():
    return lambda table: "\n".join(table.attrs["notes"])
