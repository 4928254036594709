"""What only a real process shows: imports, pipes, encodings and two commands at once."""

import inspect
import os
import re

import pandas as pd
import pytest

import pybiooptim as pbo
from pybiooptim.cli import app, options
from tests.cli.commands import run, start
from tests.processes import needs_linux, needs_posix, needs_windows

COMMANDS = [command.callback.__name__ for command in app.registered_commands]


def imported(line):
    with start(line, python=["-X", "importtime"]) as process:
        log = process.communicate()[1].decode()
    assert process.returncode == 0
    return set(re.findall(r"\| +(\w+)", log))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_an_example(command):
    assert re.search(rf"Example:\n +pybiooptim {command} ", run(f"{command} --help").out)
    assert f"\n  {command} " in run("").out


def test_every_keyword_of_the_reader_is_an_option():
    keywords = set(inspect.signature(pbo.read_table).parameters) - {
        "source",
        "like",
        "batch",
        "time",
        "one_record",
    }
    assert keywords == set(options._READER)


def test_help_imports_nothing_numerical():
    modules = imported("fit --help")
    assert "typer" in modules
    assert not modules & {"numpy", "pandas", "scipy", "sklearn", "matplotlib"}


def test_predict_imports_nothing_that_it_does_not_need():
    modules = imported("predict jar.pbo jars.csv")
    assert "pandas" in modules
    assert not modules & {"matplotlib", "onnx", "jinja2", "filelock"}


def test_a_closed_pipe_is_quiet_and_loses_nothing_that_was_learned():
    with start("update cod.pbo new-readings.csv --lab new-lab.csv") as process:
        process.stdout.close()
        lines = process.stderr.read().decode().splitlines()
    assert all(line.startswith(("Rows: ", "Note: ", "The sensor is ")) for line in lines)
    assert pbo.load("cod.pbo").last_update_.labs_new > 0


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_under_standard_output_is_one_line():
    with open("/dev/full", "w") as full, start("--help", stdout=full) as process:
        message = process.communicate()[1].decode()
    assert (process.returncode, message.count("\n")) == (1, 1)
    assert "No space left" in message


@needs_posix
@pytest.mark.parametrize(("name", "redirect"), [("/dev/stdout", ">>log"), ("/dev/fd/3", "3>>log")])
def test_output_to_a_stream_by_its_name_is_appended(folder, name, redirect):
    (folder / "log").write_text("earlier\n")
    with start(f"predict jar.pbo jars.csv --out {name}", redirect=redirect) as process:
        assert process.wait() == 0
    run("predict jar.pbo jars.csv --out alone.csv")
    assert (folder / "log").read_bytes() == b"earlier\n" + (folder / "alone.csv").read_bytes()


@needs_linux
@pytest.mark.parametrize("redirect", [">&-", "2>&-", "<&- >&- 2>&-", "2>/dev/full"])
def test_a_command_does_its_work_without_its_streams(redirect):
    with start("update cod.pbo new-readings.csv --lab new-lab.csv", redirect=redirect) as process:
        out, err = process.communicate()
    assert process.returncode == 0, err
    assert b"Rows: " not in out
    assert pbo.load("cod.pbo").last_update_.labs_new > 0


@needs_windows
@pytest.mark.parametrize("held", ["answers.csv", "cod.pbo"])
def test_an_update_with_a_file_open_elsewhere_can_be_run_again(folder, held):
    (folder / "answers.csv").write_text("earlier")
    line = "update cod.pbo new-readings.csv --lab new-lab.csv --out answers.csv"
    before = (folder / "cod.pbo").read_bytes()
    with open(held, "rb"):
        assert f"{held}: It is open in another program" in run(line, status=1).err
    assert (folder / "cod.pbo").read_bytes() == before
    run(line)
    assert len(pd.read_csv("answers.csv")) == len(pd.read_csv("new-readings.csv"))


def test_output_is_utf8_whatever_the_code_page(folder):
    (folder / "z.csv").write_text("温度,pH\n1,2\n3,4\n", encoding="utf-8")
    with start("inspect z.csv", PYTHONIOENCODING="cp1252") as process:
        assert "温度" in process.communicate()[0].decode("utf-8")


def test_two_updates_at_once_lose_nothing():
    run("update cod.pbo new-readings.csv")
    lab = pd.read_csv("new-lab.csv")
    lab[::2].to_csv("a.csv", index=False)
    lab[1::2].to_csv("b.csv", index=False)
    with start("update cod.pbo a.csv") as first, start("update cod.pbo b.csv") as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert run("update cod.pbo new-lab.csv --json").json["update"]["labs_unchanged"] == len(lab)
