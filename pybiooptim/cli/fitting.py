"""The commands that make a sensor."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import pybiooptim as pbo
from pybiooptim._progress import working
from pybiooptim.cli import demo_text, options, output
from pybiooptim.cli.messages import say, tell
from pybiooptim.cli.sources import Source

_DEMO_DAYS = 100
_DEMO_FILES = ("readings", "lab", "new-readings", "new-lab", "fouled-readings", "fouled-lab")


@options.reads_tables("lab", "instrument")
def fit(
    source: Source,
    data: options.Data,
    target: Annotated[
        list[str], Option(metavar="COL", help="The lab value to infer, or several: cod,ss.")
    ],
    inputs: options.Inputs,
    out: Annotated[Path, Option(metavar="FILE", help="The model file to write.")],
    report: options.Report = None,
    time: options.Time = None,
    batch: options.Batch = None,
    one_record: options.OneRecord = False,
    lab_delay: Annotated[
        str | None,
        Option(
            metavar="SPAN",
            help="From sample to result: 8h, 0, or cod=8h,ss=1D. Needed with --time.",
        ),
    ] = None,
    lab_covers: Annotated[
        str | None,
        Option(metavar="SPAN", help="What a composite sample is the mean of, such as 24h."),
    ] = None,
    lab_starts: Annotated[
        str | None,
        Option(metavar="HH:MM", help="When the sampler starts, if the dates do not say."),
    ] = None,
    lab_weight: Annotated[
        str | None, Option(metavar="COL", help="The input that paces a flow-proportional sampler.")
    ] = None,
    limit: options.Limit = None,
    model: Annotated[
        str, Option(metavar="NAME", help="auto, or a preset: `pybiooptim info` lists them.")
    ] = "auto",
    adapt: Annotated[bool, Option(help="Add input history and lab correction.")] = True,
    coverage: Annotated[
        float, Option(metavar="SHARE", help="Of lab values that the intervals should hold.")
    ] = 0.9,
    seed: Annotated[int, Option(metavar="N", min=0, help="For the random choices.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Build a sensor, and score it on held-out lab values.

    \b
    Example:
      pybiooptim fit readings.csv --lab lab.xlsx --time date --lab-delay 8h \\
        --target out_cod --inputs flow,in_cod,oxygen --out cod.pbo --report cod.html
    """
    from pybiooptim.storage import locked, save_version

    output.check_outputs([out, report], source.files(data))
    with working("Fitting"):
        table, batch = source.read(data, time, batch, one_record)
        columns, targets = (options.names(given, table.columns) for given in (inputs, target))
        sensor = pbo.SoftSensor(
            targets[0] if len(targets) == 1 else targets,
            columns,
            time,
            batch,
            options.by_target("lab_delay", lab_delay),
            model,
            coverage,
            seed,
            adapt=adapt,
            verbose=False,
            lab_covers=options.by_target("lab_covers", lab_covers),
            lab_starts=options.by_target("lab_starts", lab_starts),
            lab_weight=lab_weight
            if lab_weight in table
            else options.by_target("lab_weight", lab_weight),
            limit=options.limits(limit),
        ).fit(table)
    # An update that is under way would otherwise write the old sensor back.
    with locked(out) if out.expanduser().exists() else nullcontext():
        save_version(sensor, out, "fit")
    _write_report(sensor, report)
    tell(sensor.notes_)
    if as_json:
        output.print_json({**sensor.scores_, "notes": sensor.notes_})
    else:
        print(sensor.summary())


def demo(
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write the simulated readings and lab sheets.")
    ] = None,
    report: options.Report = None,
    figure: options.Figure = None,
    as_json: options.Json = False,
) -> None:
    """Fit and run a sensor on a simulated sewage plant.

    \b
    Example:
      pybiooptim demo --report demo.html
    """
    output.check_figure(figure)
    if out:
        out.expanduser().mkdir(parents=True, exist_ok=True)
    files = [out / f"simulated-{name}.csv" for name in _DEMO_FILES] if out else []
    output.check_outputs([*files, report, figure], [])
    with working("Fitting"):
        plant = pbo.datasets.simulate_plant_record()
        day = (plant.table[plant.time] - plant.table[plant.time].min()).dt.days
        past, later = plant.table[day < _DEMO_DAYS], plant.table[day >= _DEMO_DAYS]
        past.attrs["notes"] = ["The data are simulated: no real plant was measured."]
        sensor = pbo.SoftSensor(
            plant.target, plant.inputs, plant.time, lab_delay=plant.lab_delay, verbose=False
        ).fit(past)
        live = later[[plant.time, plant.target]].join(sensor.replay(later))
    if files:
        _write_sheets(plant, day, files)
    _write_report(sensor, report)
    rows = live.rename(columns={plant.time: "time", plant.target: "measured"})
    if figure:
        from pybiooptim.report.figures import predictions_figure

        output.write_figure(predictions_figure(rows, "simulated effluent COD, mg/L"), figure)
    if as_json:
        output.print_json({"simulated": True, **sensor.scores_, "rows": live})
    else:
        samples, live_days = rows.dropna(subset="measured"), day.nunique() - _DEMO_DAYS
        print(demo_text.describe(sensor.scores_, samples, _DEMO_DAYS, live_days))


def _write_sheets(plant: Any, day: Any, files: list[Path]) -> None:
    """Readings and lab values of the fitted days, the next day, and the rest as a probe fouls."""
    fouled = pbo.datasets.simulate_plant_record(fouled_from=_DEMO_DAYS + 1).table
    past, new = plant.table[day < _DEMO_DAYS], plant.table[day == _DEMO_DAYS]
    sheets = []
    for table in (past, new, fouled[day > _DEMO_DAYS]):
        lab = table[[plant.time, plant.target]].dropna().rename(columns={plant.time: "sampled"})
        sheets += [table[[plant.time, *plant.inputs]], lab]
    for path, sheet in zip(files, sheets, strict=True):
        output.write_table(sheet, path)
        say(f"Wrote {path}")


def _write_report(sensor: Any, path: Path | None) -> None:
    if path:
        from pybiooptim.report import write_report

        write_report(sensor, path)
