"""The `noisyvote` command. It imports next to nothing until it is ready for Ctrl-C."""

import atexit
import signal
import sys

from noisyvote.cli.terminal import outlive_closed_pipes, print_error, say_stopped
from noisyvote_hw.interpreter import collect_less_garbage, with_room_for_frames
from noisyvote_hw.interrupts import interruptible


def main() -> None:
    """Run the command line, and exit with its status."""
    collect_less_garbage()
    outlive_closed_pipes()
    try:
        with interruptible():
            _run()
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.unraisablehook = lambda _: None  # silences errors in the finalisers of objects that were left half made
        sys.exit(say_stopped())
    finally:
        atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)  # nothing is left to stop by then


@with_room_for_frames
def _run() -> None:
    """Run a subcommand, and turn each expected failure into a message and an exit status."""
    import logging

    from noisyvote.cli.commands import app
    from noisyvote_hw.errors import DeviceError, InputError

    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it copes with a home that cannot be written, but says so
    try:
        with interruptible():  # so that an error that Ctrl-C has caused is not reported
            app(prog_name="noisyvote")
    except InputError as error:
        sys.exit(print_error(str(error), 2))
    except DeviceError as error:
        sys.exit(print_error(str(error), 3))
    except OSError as error:
        cause = ": ".join(filter(None, [str(error.filename or ""), error.strerror or str(error)]))
        sys.exit(print_error(f"{cause}. Finished work is kept; mend that and run again", 3))
    except MemoryError:
        sys.exit(print_error("out of memory; use fewer rows, nodes or --workers", 3))
