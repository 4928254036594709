"""A message names an option as its reader would type it."""

import pytest

from pybiooptim._options import option, options_as_flags


@pytest.mark.parametrize(
    ("given", "keyword", "flag"),
    [
        (("lab_delay",), "lab_delay=", "--lab-delay"),
        (("lab_delay", "8h"), "lab_delay='8h'", "--lab-delay 8h"),
        (("dayfirst", False), "dayfirst=False", "--no-dayfirst"),
        (("follows", []), "follows=[]", '--follows ""'),
        (
            ("dates", ["Day", "Clock time"]),
            "dates=['Day', 'Clock time']",
            '--dates "Day,Clock time"',
        ),
    ],
)
def test_both_spellings(given, keyword, flag):
    with options_as_flags():
        assert option(*given) == flag
    assert option(*given) == keyword
