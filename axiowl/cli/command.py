"""How a command is declared.

One declaration serves two parsers. `quick.py` reads a well-formed line in microseconds; typer, which
takes longer to load than most commands take to run, gives help, usage errors and completion.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Run = Callable[..., int | None]

ACCEPTED, NOT_ACCEPTED, USAGE, DELIVERY_FAILED, NOT_PROVEN = range(5)
INTERRUPTED = 130


class UsageError(Exception):
    """Options that do not go together."""


class Parameter:
    """An option if it has flags, else an argument. `name` is the keyword that the command's function takes."""

    def __init__(
        self,
        name: str,
        *flags: str,
        help: str,
        kind: type = str,  # str, bool, int or float
        default: object = None,
        required: bool = False,
        many: bool = False,  # given as a list, which may be empty
        choices: tuple[str, ...] = (),
        metavar: str | None = None,
        completes: str = "",  # "agent" or "provider"
    ) -> None:
        self.name, self.flags, self.help, self.kind = name, flags, help, kind
        self.default = False if kind is bool else default
        self.required, self.many, self.choices = required, many, choices
        self.metavar, self.completes = metavar, completes


class Command:
    def __init__(self, words: str, parameters: tuple[Parameter, ...], run: Run) -> None:
        self.words, self.run = tuple(words.split()), run
        self.parameters = (*parameters, JSON)
        self.help = run.__doc__ or ""


def command(words: str, *parameters: Parameter) -> Callable[[Run], Command]:
    """Declare `axiowl WORDS`. The function takes an `Output` and the parameters, and returns the exit code.

    Its docstring is the help. An `AxiOwlError` from it is printed and exits with 1.
    """
    return lambda run: Command(words, parameters, run)


JSON = Parameter("json", "--json", kind=bool, help="Print JSON alone on standard output.")
