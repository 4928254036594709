from tests.cli.commands import run

LINE = "compare jars.csv --target left --inputs in_cod,dose --seeds 2"


def test_a_baseline_is_added_and_every_test_is_against_it(folder):
    found = run(f"{LINE} --models linear,ls-svm --baseline quadratic --json").json
    assert {row["model"] for row in found["summary"]} == {"linear", "ls-svm", "quadratic"}
    assert ["quadratic" in (row["better"], row["worse"]) for row in found["tests"]] == [True] * 2


def test_an_unknown_name_is_blamed_on_its_own_option(folder):
    assert run(f"{LINE} --models svm", status=1).err.startswith("Error: --models svm is not")
    assert run(f"{LINE} --baseline svm", status=1).err.startswith("Error: --baseline svm is not")
