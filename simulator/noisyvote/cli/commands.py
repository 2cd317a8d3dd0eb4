"""The subcommands and their options. Each imports what it needs when it runs, so that `--help` is quick."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from noisyvote.cli import device

app = typer.Typer(
    help="Simulate ensemble inference on unreliable hardware. To begin: noisyvote run quickstart",
    epilog="Exit status: 0 done, 1 a requirement is not shown to be met, 2 bad input, 3 a device or worker failed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Scenario = Annotated[str, typer.Argument(metavar="SCENARIO", help="A YAML file, or a name from `noisyvote list`.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The results folder. Default: results/NAME.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="Override a key, as in run.trials=5. Repeatable."),
]
Workers = Annotated[
    int | None, typer.Option(min=1, max=1024, metavar="N", help="Processes. Default: all cores, for long runs.")
]
Dask = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]
Point = Annotated[int | None, typer.Option(min=0, metavar="N", help="A point of the sweep, counted from 0.")]
Inferences = Annotated[
    list[int] | None, typer.Option(min=0, metavar="N", help="May be repeated. Default: a folder's worst, or else 0.")
]


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"noisyvote {version('noisyvote')}")
        raise typer.Exit


Version = Annotated[bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")]


@app.callback()
def _options(version: Version = False) -> None:
    """Declare the options that come before any subcommand."""


@app.command()
def run(scenario: Scenario, out: Out = None, overrides: Set = None, workers: Workers = None, dask: Dask = None) -> None:
    """Run or resume a scenario, and write its results and report."""
    from noisyvote.cli.running import perform

    raise typer.Exit(perform(scenario, out, overrides or [], workers, dask, injecting=False))


@app.command()
def check(
    scenario: Scenario,
    overrides: Set = None,
    timed: Annotated[
        bool, typer.Option("--time", help="Time a small piece of the work, to estimate the whole.")
    ] = False,
) -> None:
    """Validate a scenario, and say what it would simulate."""
    from noisyvote.cli.checking import describe

    describe(scenario, overrides or [], timed)


@app.command("list")
def list_(
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema for editors instead.")] = False,
) -> None:
    """List the bundled scenarios, the presets and every kind."""
    from noisyvote.cli import listing

    if schema:
        listing.print_schema()
    else:
        listing.print_all()


@app.command()
def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A bundled scenario. Any other name copies quickstart.")],
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Where to put it. Default: NAME.yaml.")] = None,
) -> None:
    """Copy a bundled scenario out, to edit it."""
    from noisyvote.cli.listing import copy_out

    copy_out(name, file)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")], point: Point = None
) -> None:
    """Rebuild the report from stored results, without simulating."""
    from noisyvote.cli.running import rebuild

    rebuild(folder, point)


@app.command()
def compare(
    first: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    second: Annotated[Path, typer.Argument(metavar="DIR", help="Another.")],
) -> None:
    """Show what differs between two runs, and which figures moved by more than chance."""
    from noisyvote.cli import comparing

    comparing.compare(first, second)


@app.command()
def inject(
    scenario: Scenario, out: Out = None, overrides: Set = None, workers: Workers = None, dask: Dask = None
) -> None:
    """Flip every bit of node memory in turn, and work out FIT."""
    from noisyvote.cli.running import perform

    raise typer.Exit(perform(scenario, out, overrides or [], workers, dask, injecting=True))


@app.command()
def trace(
    scenario: Annotated[str, typer.Argument(metavar="SCENARIO", help="A scenario, or the results folder of a run.")],
    inference: Inferences = None,
    trial: Annotated[int | None, typer.Option(min=0, metavar="N", help="Which trial, counted from 0.")] = None,
    point: Point = None,
    worst_of: Annotated[
        str | None, typer.Option(metavar="COMBINER", help="Whose worst inference, in a folder.")
    ] = None,
    overrides: Set = None,
) -> None:
    """Replay chosen inferences, showing each node's value at each stage."""
    from noisyvote.cli.tracing import TraceOptions, show

    show(scenario, overrides or [], TraceOptions(point, trial, inference or [], worst_of))


@app.command()
def export(
    scenario: Scenario,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write it. Default: exports/NAME.")] = None,
    combiner: Annotated[str | None, typer.Option(metavar="LABEL", help="Which combiner. Default: the first.")] = None,
    trial: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Whose model and weights, counted from 0. Default: the first."),
    ] = None,
    overrides: Set = None,
    prefix: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For the names in the C and the Verilog, so that designs do not clash."),
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the run that judges it, with its report. Work there is reused."),
    ] = None,
    workers: Workers = None,
    table_rows: Annotated[
        bool, typer.Option("--table-rows", help="Add rows of your table to the test vectors, for all to read.")
    ] = False,
) -> None:
    """Judge one design, and write it as C and Verilog. Exits with 1 unless it meets its requirements."""
    from noisyvote.cli import exporting
    from noisyvote.exporting.folder import ExportOptions

    options = ExportOptions(out, combiner, trial, prefix, results, table_rows)
    raise typer.Exit(exporting.export(scenario, overrides or [], options, workers))


class Table(StrEnum):
    OUTPUTS = "outputs"
    MOMENTS = "moments"


@app.command()
def table(
    scenario: Scenario,
    what: Annotated[Table, typer.Argument(help="Each node's output on each evaluation row, or lmmse's moments.")],
    point: Point = None,
    trial: Annotated[int, typer.Option(min=0, metavar="N", help="Whose model, counted from 0.")] = 0,
    overrides: Set = None,
) -> None:
    """Print one trial's fault-free outputs or their moments as CSV. Outputs can give away rows of your table."""
    from noisyvote.api.predictions import chosen_point, moments, outputs
    from noisyvote.scenario.loading.study import load, parse_overrides

    chosen = chosen_point(load(scenario, parse_overrides(overrides or [])), point or 0, trial)
    with chosen.source.locating():
        found = (outputs if what is Table.OUTPUTS else moments)(chosen.scenario, trial)
    found.to_csv(sys.stdout, index=False)


app.add_typer(device.app, name="device")
