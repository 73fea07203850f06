"""How both commands talk: progress on standard error, and a fault with no traceback."""

import io
import logging
import os
import signal
import sys
import threading
from contextlib import suppress

import click

from cag_runtime.errors import CagError
from cag_runtime.parallel import collect_garbage_seldom

HELP_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
WIPE_LINE = "\033[2K\033[999D"  # Of any progress bar. Off a terminal, click leaves this out.


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        with suppress(OSError):  # A log that cannot be written is no reason to stop.
            click.echo(WIPE_LINE + prefix + record.getMessage(), err=True)


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an interrupt that meets an object's finaliser, and h5py runs many of those."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, signal.raise_signal, [signal.SIGTERM]).start()
    else:
        sys.__unraisablehook__(lost)


def run_command(command: click.Command) -> None:
    collect_garbage_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Files and pipes get UTF-8, not a code page that lacks some names. A terminal keeps its own.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    handler = _Handler()
    for package in ("cag_runtime", "cag_training"):
        logging.getLogger(package).addHandler(handler)
        logging.getLogger(package).setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind, so that scratch files are removed.
    sys.unraisablehook = _interrupt_again
    try:
        command.main(standalone_mode=False)
        return
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.ClickException as error:
        message, status = " ".join(error.format_message().splitlines()), 2
    except CagError as error:
        message, status = str(error), 1
    except click.Abort:
        message, status = "interrupted; finished files are whole, and no other was left", 130
    except MemoryError:
        message, status = "out of memory; ask for less at a time", 1
    except OSError as error:
        place = f"{error.filename2 or error.filename}: " if error.filename else ""
        message, status = place + (os.strerror(error.errno) if error.errno else str(error)), 1
    click.echo("Error: " + message, err=True)
    sys.exit(status)
