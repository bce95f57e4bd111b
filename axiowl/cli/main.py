"""The entry point."""

import os
import sys

from axiowl import __version__
from axiowl.cli import quick
from axiowl.cli.command import INTERRUPTED, NOT_ACCEPTED, USAGE, Command, UsageError
from axiowl.cli.output import Output
from axiowl.core.errors import AxiOwlError


def main() -> int:
    for stream in sys.stdout, sys.stderr:
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding="utf-8", errors="backslashreplace")
    words = sys.argv[1:]
    if words == ["--version"]:
        print(f"axiowl {__version__}")
        return 0
    if words and (parsed := quick.parse(words)):
        return run(*parsed)
    if words[:1] == ["hook"] and "--help" not in words:
        return 0  # to some providers a hook's usage error means "block this prompt"
    from axiowl.cli.full import run_with_typer

    return run_with_typer(run)


def run(command: Command, values: dict[str, object]) -> int:
    output = Output(json=bool(values.pop("json")))
    try:
        return command.run(output, **values) or 0
    except UsageError as error:
        output.error(f"{error}; see `axiowl {' '.join(command.words)} --help`")
        return USAGE
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the final flush complains too
        return NOT_ACCEPTED
    except (AxiOwlError, OSError) as error:
        output.error(str(error))
        return NOT_ACCEPTED
