import pytest

from pybiooptim._columns import find_column


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("out_cod", "Out COD"),
        ("out-cod", "Out COD"),
        ("out cod", "Out COD"),
        (" OUTCOD ", "Out COD"),
        ("流量(m3)", "流量（m3）"),
        ("3", 3),
    ],
)
def test_case_spaces_and_width_do_not_matter(typed, found):
    assert find_column(["Out COD", "流量（m3）", 3], typed) == found


def test_an_exact_name_wins_and_a_tie_is_refused():
    assert find_column(["do", "DO"], "DO") == "DO"
    with pytest.raises(ValueError, match="matches 2 columns"):
        find_column(["do", "DO"], "Do")


@pytest.mark.parametrize(
    ("typed", "hint"),
    [("out_cdo", "mean 'out_cod'"), ("T", "mean 'T (degrees)'"), ("zzz", "are: 'out_cod', ")],
)
def test_a_miss_suggests_a_name(typed, hint):
    with pytest.raises(ValueError, match=hint.replace("(", r"\(").replace(")", r"\)")):
        find_column(["out_cod", "T (degrees)"], typed)
