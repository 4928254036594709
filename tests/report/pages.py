"""Sensors with awkward names, and their pages as text and images."""

import base64
from functools import cache
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd

import pybiooptim as pbo
from pybiooptim.report import write_report
from tests.sensor.plants import runs

TARGET = "出水 <script>$\\frac{$</script>"
INPUTS = ['"><img src=x onerror=f()>', "$\\frac{$ & \x01{{ 7*7 }}", "_温度 " + "很长" * 40]


class Page(HTMLParser):
    def __init__(self, sensor, folder, **settings):
        super().__init__()
        self.text, self.tags, self.images = "", [], {}
        write_report(sensor, folder / "report.html", **settings)
        self.feed((folder / "report.html").read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_data(self, data):
        self.text += data

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "img":
            kind, content = dict(attributes)["src"].split(",")
            assert kind == "data:image/svg+xml;base64"
            self.images[dict(attributes)["alt"]] = ElementTree.fromstring(base64.b64decode(content))

    def words_in(self, image):
        return [text.text for text in self.images[image].iterfind(".//{*}text")]


def fitted(rows=48, noise=0.1, batches=4, model="ls-svm", **settings):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=INPUTS)
    table[TARGET] = np.sin(2 * table[INPUTS[0]]) + noise * rng.normal(size=rows)
    table["time"] = pd.date_range("2025-01-01", periods=rows, tz="Asia/Shanghai")
    table["batch"] = [f"<b>\x01批{row * batches // rows}" for row in range(rows)]
    table.attrs["notes"] = ["Read <i>3</i> markers as missing."]
    return pbo.SoftSensor(TARGET, INPUTS, model=model, lab_delay=0, verbose=False, **settings).fit(
        table
    )


@cache
def fouled():
    plant = pbo.datasets.simulate_plant_record(fouled_from=101)
    sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
    return sensor.fit(plant.table[:1200]).update(plant.table[1200:])


@cache
def two_targets_in_batches():
    table = runs(6).assign(z=lambda t: 2 * t["y"], line=lambda t: np.where(t["heat"] > 0, "A", "B"))
    settings = {"lab_delay": 0, "model": "ls-svm", "verbose": False, "limit": {"y": 22}}
    sensor = pbo.SoftSensor(["y", "z"], ["feed", "heat", "line"], "t", "run", **settings)
    return sensor.fit(table[:240]).update(table[240:-9])
