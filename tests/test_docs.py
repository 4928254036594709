"""The manual's examples run, each page top to bottom in an empty folder, and its links hold."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import pybiooptim as pbo

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    """Python blocks, and the lines of shell blocks that call the command line."""
    blocks = re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M
    )
    for language, text in blocks:
        lines = [text] if language == "python" else text.replace("\\\n", " ").splitlines()
        yield from (
            (language, line)
            for line in lines
            if language == "python" or line.startswith("pybiooptim ")
        )


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"__name__": "__main__"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            line, _, source = code.partition(" < ")
            done = subprocess.run(
                [sys.executable, "-m", *shlex.split(line, comments=True)],
                input=Path(source).read_text(encoding="utf-8") if source else "",
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
            expected = 3 if code.endswith("# exit status 3") else 0
            assert done.returncode == expected, f"{code}\n{done.stderr}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    targets = [(page.parent / name if name else page, anchor) for name, anchor in links]
    assert [path for path, _ in targets if not path.exists()] == []
    assert [(path.name, own) for path, own in targets if own and own not in anchors(path)] == []


def test_the_api_page_has_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in pbo.__all__ if not re.search(rf"`{name}\b", text)] == []
