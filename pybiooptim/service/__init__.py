"""A sensor in service: the loop behind `pybiooptim run`. docs/service.md describes it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from pybiooptim.service.config import read_config
from pybiooptim.service.lines import Lines
from pybiooptim.service.model import ServedModel
from pybiooptim.service.page import Page
from pybiooptim.service.plant import Plant


def serve(path: Path, config: Path | None = None, report: Path | None = None) -> None:
    """Run until standard input ends or, with a config, until stopped."""
    model = ServedModel(path)
    feed = Plant(read_config(config), model) if config else Lines(model)
    with closing(feed), closing(Page(path, report)) as page:
        try:
            while turn(feed, model):
                page.refresh(model.sensor)
        except sqlite3.Error as error:
            raise ValueError(f"The journal beside {path} cannot be used: {error}.") from None


def turn(feed: Lines | Plant, model: ServedModel) -> bool:
    """Take what is waiting, answer it, save, and only then give the answers out."""
    if (records := feed.take()) is None:
        return False
    try:
        answers = model.answer(records, before_saving=feed.hold)
    except (OSError, ValueError) as error:  # a full disk, or a file that is being copied
        feed.fail(f"The model cannot be used: {error}")
    else:
        feed.give(answers)
    return True
