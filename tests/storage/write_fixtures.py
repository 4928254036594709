"""Add the fixtures that the current format version lacks: `python -m tests.storage.write_fixtures`.

Existing files are never touched. They stand for the files that users have saved.
"""

from pathlib import Path

import pandas as pd

import pybiooptim as pbo
from pybiooptim.storage import FORMAT_VERSION
from tests.storage.models import KINDS, predictions

FIXTURES = Path(__file__).parent / "fixtures"
CURRENT = FIXTURES / f"format-{FORMAT_VERSION}"


def main():
    CURRENT.mkdir(parents=True, exist_ok=True)
    for name, make in KINDS.items():
        path = CURRENT / f"{name}.pbo"
        if not path.exists():
            model, table = make()
            expected = pd.DataFrame(predictions(model, table), table.index).add_prefix("expected_")
            table.join(expected).to_csv(path.with_suffix(".csv"), index=False)
            pbo.save(model, path)
            print(f"Wrote {path}")


if __name__ == "__main__":
    main()
