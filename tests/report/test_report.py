"""The report works offline, leads with the verdict, and keeps users' text as text."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import pybiooptim as pbo
from pybiooptim.report import write_report

TARGET = "出水 <script>$\\frac{$</script>"
INPUTS = ['"><img src=x onerror=f()>', "$\\frac{$ & \x01{{ 7*7 }}", "_温度 " + "很长" * 40]


class Page(HTMLParser):
    def __init__(self, sensor, folder):
        super().__init__()
        self.text, self.tags, self.images = "", [], {}
        write_report(sensor, folder / "report.html")
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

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


@pytest.mark.parametrize(
    "settings", [{"model": "auto"}, {"time": "time"}, {"time": "time", "batch": "batch"}], ids=str
)
def test_the_report_is_whole_and_users_text_stays_text(tmp_path, settings):
    sensor = fitted(**settings)
    page = Page(sensor, tmp_path)
    parts = [f"{sensor.scores_['rmse']['sensor']:.5g}", "Predicted against", "Sensitivity"]
    parts += ["Convergence", "What was done", "Read <i>3</i> markers as missing."]
    places = [page.text.index(part) for part in parts]
    assert places == sorted(places)
    assert all(name in page.text for name in [TARGET, *INPUTS, "a linear model"])
    assert not {tag for tag, _ in page.tags} & {"script", "link", "a", "b", "i"}
    assert {"Parity plot", "Convergence", *(f"Sensitivity to {n}" for n in INPUTS)} < {*page.images}
    assert {TARGET, "interval"} < {*page.words_in("Predictions, intervals and lab values")}
    assert ("<b> 批3" in page.words_in("Errors")) == ("batch" in settings)


def test_a_sensor_that_is_no_better_says_so_first(tmp_path):
    with pytest.warns(UserWarning, match="too few"):
        sensor = fitted(noise=1e4, coverage=0.99)
    page = Page(sensor, tmp_path)
    assert page.text.index("no better than") < page.text.index("RMSE")
    assert ("p", {"class": "verdict doubtful"}) in page.tags
    assert "too few" in page.text


def test_of_many_batches_the_worst_are_shown(tmp_path):
    page = Page(fitted(rows=160, batches=80, batch="batch"), tmp_path)
    assert "worst 30 of 40" in page.text
    assert sum("批" in word for word in page.words_in("Errors")) == 30
