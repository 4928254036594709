"""The command that runs the claims and writes their page."""

from pathlib import Path
from typing import Annotated

import typer

from pybiooptim.claims import Options, run_claims
from pybiooptim.claims.report import text_around_results

app = typer.Typer(add_completion=False)


@app.command()
def main(
    out: Annotated[Path, typer.Option(help="Folder for claims.md and claims/.")] = Path("results"),
    data: Annotated[
        Path | None, typer.Option(envvar="PYBIOOPTIM_DATA", help="Folder of real data.")
    ] = None,
    papers: Annotated[str, typer.Option(help="Letters of the papers to run.")] = "ABCDE",
    seeds: Annotated[int, typer.Option(help="Paired seeds.")] = 30,
    jobs: Annotated[int, typer.Option(help="Worker processes; -1 is one for each core.")] = -1,
    time: Annotated[bool, typer.Option(help="Measure CPU time too.")] = True,
    short: Annotated[bool, typer.Option(help="Shrink the settings, as a check only.")] = False,
) -> None:
    """Test the five papers' claims, and write the tables and figures."""
    try:
        # Find out now, not after the run, if the page cannot be written.
        out.mkdir(parents=True, exist_ok=True)
        text_around_results(out / "claims.md")
        options = Options(seeds, jobs, time, short)
        report = run_claims(options, data, papers, lambda step: typer.echo(step, err=True))
        typer.echo(f"Wrote {report.write(out)}")
    except (ValueError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from error


if __name__ == "__main__":
    app()
