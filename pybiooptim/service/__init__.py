"""A sensor in service: the loop behind `pybiooptim run`. docs/service.md describes it."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Protocol

from pybiooptim.service.answers import FlatAnswers, Observation
from pybiooptim.service.config import read_config
from pybiooptim.service.lines import Lines
from pybiooptim.service.model import ServedModel
from pybiooptim.service.page import Page
from pybiooptim.service.plant import Plant


class Feed(Protocol):
    """Where rows come from and answers go: JSON lines, or the plant's servers."""

    def take(self) -> list[Observation] | None:
        """The rows that are waiting, or None when no more will come."""

    def hold(self, answers: FlatAnswers) -> None:
        """Keep their answers safe from a crash. The model is not saved yet."""

    def give(self, answers: FlatAnswers) -> None:
        """Send the answers out. The model has been saved."""

    def fail(self, reason: str) -> None:
        """None of the rows could be answered."""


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


def turn(feed: Feed, model: ServedModel) -> bool:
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
