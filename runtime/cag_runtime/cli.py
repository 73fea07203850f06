"""`cag-sample`: a thin layer over `Sampler` and `writers.write`."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from cag_runtime.console import HELP_SETTINGS, run_command
from cag_runtime.files import free_name
from cag_runtime.rendering.generators import DEVICES
from cag_runtime.request import Request
from cag_runtime.sampler import DEFAULT_START, load_sampler
from cag_runtime.times import format_duration
from cag_runtime.writers import PIPE, write
from cag_runtime.writers.formats import FORMATS

log = logging.getLogger(__name__)


@click.command(context_settings=HELP_SETTINGS)
@click.option(
    "--manifest",
    metavar="M",
    help="A model's .json file, or household (the default), uvic, london, town, cars or heatpump.",
)
@click.option(
    "--scenario", metavar="FILE", help="Build homes from a TOML or JSON file, or from nilm, which is bundled."
)
@click.option("--n", default=1, show_default=True, help="How many profiles, each one household.")
@click.option("--duration", help="Such as 2h or 7d. [default: 1d, or 1h for a model with no clock]")
@click.option("--start", help=f"Such as 2027-06-01T06:30. [default: {DEFAULT_START}, a Monday]")
@click.option("--period", help="A coarser step, such as 1min. [default: the model's own]")
@click.option("--tz", metavar="ZONE", help="Such as Europe/Berlin. [default: the model's own]")
@click.option(
    "--weather",
    metavar="FILE",
    help="A CSV of time,temperature_c[,ghi_w_m2], or a typical year. [default: drawn by the seed]",
)
@click.option("--appliance", metavar="NAME", multiple=True, help="Only this one. May be repeated.")
@click.option("--seed", type=int, help="[default: one is drawn, printed and stored]")
@click.option("--first", default=0, show_default=True, help="The number of the first profile.")
@click.option("--total", is_flag=True, help="Write only each home's total.")
@click.option("--sum", is_flag=True, help="Write one profile: the sum over all homes.")
@click.option("--out", metavar="FILE", help="- is CSV on standard output. [default: profiles.npz, if free]")
@click.option("--format", type=click.Choice(list(FORMATS)), help="[default: by the ending of --out]")
@click.option("--events", type=Path, metavar="FILE", help="Also list every use, as CSV.")
@click.option("--plot", type=Path, metavar="FILE", help="Also draw the first profiles: PNG, SVG or PDF.")
@click.option("--jobs", default=1, show_default=True, help="Cores to use.")
@click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster. --out becomes a folder.")
@click.option("--device", type=click.Choice(DEVICES), default="cpu", show_default=True)
@click.version_option(package_name="cag-synth")
def command(
    manifest: str | None, scenario: str | None, device: str, appliance: tuple[str, ...], **options: Any
) -> None:
    """Generate the power of households, appliance by appliance, and write it to a file."""
    sampler = load_sampler(manifest, scenario, device)
    wanted = {
        key: options.pop(key)
        for key in ("n", "duration", "start", "period", "tz", "seed", "first", "weather", "total", "sum")
    }
    request = sampler.request(appliances=appliance or None, **wanted)
    named, ending = options.pop("out"), FORMATS[options["format"] or "npz"].endings[0]
    try:
        with free_name("profiles", ending) if named is None else nullcontext(named) as out:
            files = write(
                sampler, request, out, inputs=filter(None, [scenario, wanted["weather"]]), **options
            )
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        return
    if timeless := [name for name in request.appliances if not sampler.loads[name].model.manifest.clock]:
        model = "model of " + ", ".join(timeless) if sampler.has_clock else "model"
        log.info("The %s has no clock: it saw no timestamps, so the time of day changes nothing", model)
    places = ["standard output"] * (out == PIPE) + [str(file) for file in files]
    log.info("Wrote %s: %s", ", ".join(places), _describe(request))


def _describe(request: Request) -> str:
    def count(number: int, thing: str) -> str:
        return f"{number:,} {thing}{'s' * (number != 1)}"

    kept = "the sum of " * request.sum + "the total of " * (request.total and not request.sum)
    return (
        f"{kept}{count(request.n, 'profile')} of {count(len(request.appliances), 'appliance')}, "
        f"{format_duration(round(request.steps * request.period_s, 3))} in steps of "
        f"{format_duration(request.period_s)} from {request.start.isoformat()}, seed {request.seed}"
    )


def main() -> None:
    run_command(command)
