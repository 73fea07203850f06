"""How both commands talk: progress on standard error, and a fault as one line with no traceback."""

import logging
import os
import signal
import sys

import click

from cag_runtime.errors import CagError


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def run_command(command: click.Command) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    for package in ("cag_runtime", "cag_training"):
        logging.getLogger(package).addHandler(handler)
        logging.getLogger(package).setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind, so that scratch files are removed.
    try:
        command.main(standalone_mode=False)
        return
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.ClickException as error:
        message, status = error.format_message(), 2
    except CagError as error:
        message, status = str(error), 1
    except click.Abort:
        message, status = "interrupted; finished files are whole, and no other was left", 130
    except MemoryError:
        message, status = "out of memory; ask for less at a time", 1
    except OSError as error:
        place = f"{error.filename2 or error.filename}: " if error.filename else ""
        message, status = place + (os.strerror(error.errno) if error.errno else str(error)), 1
    click.echo("Error: " + " ".join(message.splitlines()), err=True)
    sys.exit(status)
