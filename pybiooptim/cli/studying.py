"""The commands that look at data and methods, and save no model."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import pybiooptim as pbo
from pybiooptim._progress import working
from pybiooptim.cli import options, output
from pybiooptim.cli.messages import tell
from pybiooptim.cli.sources import Source


@options.reads_tables("lab", "instrument")
def inspect(
    source: Source,
    data: options.Data,
    target: Annotated[
        str | None, Option(metavar="COL", help="Rank the other columns against this one.")
    ] = None,
    time: options.Time = None,
    batch: options.Batch = None,
    one_record: options.OneRecord = False,
    as_json: options.Json = False,
) -> None:
    """Show a file's columns, gaps, stuck signals and outliers.

    \b
    Example:
      pybiooptim inspect readings.csv --lab lab.xlsx --time date --target out_cod
    """
    from pybiooptim.cli.survey import survey

    with working("Reading"):
        table, batch = source.read(data, time, batch, one_record)
        found = survey(table, target, time, batch)
    tell(table.attrs["notes"])
    if as_json:
        output.print_json({**vars(found), "notes": table.attrs["notes"]})
        return
    print(f"{found.rows:,} rows, {len(found.columns)} columns.", end="\n\n")
    print(output.as_text(found.columns))
    if found.findings:
        print("", *found.findings, sep="\n")
    if found.ranking is not None and len(found.ranking):
        print(f"\nRanked against {target}. Use only columns that are known without the lab.\n")
        print(output.as_text(found.ranking))


@options.reads_tables("lab", "instrument")
def compare(
    source: Source,
    data: options.Data,
    target: options.Target,
    inputs: options.Inputs,
    models: Annotated[
        list[str] | None,
        Option(
            "--models",
            "--model",
            metavar="A,B",
            help="Presets, linear or quadratic. By default, all.",
        ),
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="Test each model against this one alone.")
    ] = None,
    time: options.Time = None,
    batch: options.Batch = None,
    one_record: options.OneRecord = False,
    seeds: Annotated[int, Option(metavar="N", min=1, help="Seeds; each takes a split.")] = 30,
    jobs: Annotated[int | None, Option(metavar="N", help="Processes; -1 for all cores.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write every seed's scores as CSV.")
    ] = None,
    figure: options.Figure = None,
    as_json: options.Json = False,
) -> None:
    """Rank the papers' methods and response surfaces on the same splits, over many seeds.

    \b
    Example:
      pybiooptim compare runs.csv --target gi --inputs day,ph --batch run --models bp,ga-bp,cga-bp
    """
    from pybiooptim.comparison import MODEL_NAMES

    output.check_figure(figure)
    output.check_outputs([out, figure], source.files(data))
    table, batch = source.read(data, time, batch, one_record)
    result = pbo.compare(
        options.names(models) if models else MODEL_NAMES,
        table,
        target=target,
        inputs=options.names(inputs, table.columns),
        time=time,
        batch=batch,
        seeds=seeds,
        n_jobs=jobs,
        baseline=baseline,
        progress=sys.stderr.isatty(),
    )
    tell(table.attrs["notes"])
    if out:
        output.write_table(result.scores, out)
    if figure:
        output.write_figure(result.plot(), figure)
    if as_json:
        tables = {"summary": result.summary.reset_index(), "tests": result.tests}
        output.print_json({**tables, "notes": [*table.attrs["notes"], *result.notes]})
    else:
        print(result)
