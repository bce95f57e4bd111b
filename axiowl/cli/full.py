"""The commands as a typer application, for help, usage errors and shell completion."""

import inspect
import sys
from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer

from axiowl.cli.command import Command, Parameter
from axiowl.cli.table import GROUPS, MODULES, commands_starting_with
from axiowl.core.errors import AxiOwlError
from axiowl.system.paths import Layout

Runner = Callable[[Command, dict[str, object]], int]
_HELP_FLAGS = ["--help", "-h"]
_HELP = """Let coding agents' sessions message each other by name.

Start with `axiowl install`, then `axiowl list agents` and `axiowl send --help`.
"""


def run_with_typer(run: Runner) -> int:
    app = _group(_HELP, add_completion=True)

    @app.callback()
    def options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
        pass  # `main` answers --version before typer is loaded

    # Loading every command takes a while, and most lines name one.
    for word in sys.argv[1:2] if sys.argv[1:2] and sys.argv[1] in MODULES else MODULES:
        _add(app, word, commands_starting_with(word), run)
    if sys.argv[-1] in _HELP_FLAGS and (text := _help_for(app, sys.argv[1:-1])):
        return run(Command("", (), lambda output: output.say(text)), {"json": False})
    try:
        app(prog_name="axiowl")
    except SystemExit as leaving:
        return int(leaving.code or 0)
    return 0


def _help_for(app: typer.Typer, words: list[str]) -> str:
    """Without parsing, for which typer loads pydantic and takes twice as long. Empty if no command has these words."""
    command: Any = typer.main.get_command(app)
    context = command.context_class(command, info_name="axiowl", **command.context_settings)
    for word in words:
        if not (command := getattr(command, "commands", {}).get(word)):
            return ""
        context = command.context_class(command, parent=context, info_name=word, **command.context_settings)
    return str(context.get_help())


def _summary(text: str) -> str:
    """The first sentence whole, which typer would cut short in a list of commands."""
    return text.partition("\n")[0].partition(". ")[0].rstrip(".") + "."


def _group(text: str, *, add_completion: bool = False, no_args_is_help: bool = True) -> typer.Typer:
    return typer.Typer(
        help=text,
        short_help=_summary(text),
        no_args_is_help=no_args_is_help,
        add_completion=add_completion,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": _HELP_FLAGS, "max_content_width": 110},
    )


def _add(app: typer.Typer, word: str, commands: list[Command], run: Runner) -> None:
    alone = next((each for each in commands if len(each.words) == 1), None)
    if alone and len(commands) == 1:
        app.command(word, help=alone.help, short_help=_summary(alone.help))(_function(alone, run))
        return
    group = _group(alone.help if alone else GROUPS[word], no_args_is_help=not alone)
    if alone:
        group.callback(invoke_without_command=True)(_function(alone, run))
    for each in commands:
        if each is not alone:
            group.command(each.words[1], help=each.help, short_help=_summary(each.help))(_function(each, run))
    app.add_typer(group, name=word)


def _function(command: Command, run: Runner) -> Callable[..., None]:
    def function(context: typer.Context, **values: Any) -> None:
        if context.invoked_subcommand is None:
            lists = {each.name: list(values[each.name] or ()) for each in command.parameters if each.many}
            raise typer.Exit(run(command, values | lists))

    context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)
    parameters = [context, *map(_parameter, command.parameters)]
    setattr(function, "__signature__", inspect.Signature(parameters))  # noqa: B010
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    return function


def _parameter(declared: Parameter) -> inspect.Parameter:
    kind: Any = Literal[declared.choices] if declared.choices else declared.kind
    kind = list[kind] if declared.many else kind
    settings: dict[str, Any] = {"help": declared.help, "metavar": declared.metavar}
    if declared.completes:
        settings["autocompletion"] = _agent_names if declared.completes == "agent" else _provider_names
    default = ... if declared.required else declared.default
    info = typer.Option(default, *declared.flags, **settings) if declared.flags else typer.Argument(default, **settings)
    annotation = kind | None if default is None else kind
    return inspect.Parameter(declared.name, inspect.Parameter.KEYWORD_ONLY, default=info, annotation=annotation)


def _agent_names(incomplete: str) -> list[str]:
    """From the store, so that pressing Tab starts no service. A shell would split a name with spaces."""
    from axiowl.store.agents import load_agents
    from axiowl.store.database import Reader

    try:
        agents = [agent for agent in load_agents(Reader(Layout().store)) if agent.reachable]
    except AxiOwlError:
        return []
    names = {name for agent in agents for name in (agent.display_name, *agent.aliases) if agent.node_id == "local"}
    plain = {name for name in names if name.replace("-", "").replace("_", "").isalnum()}
    addresses = {agent.address for agent in agents if agent.display_name not in plain or agent.node_id != "local"}
    return sorted(name for name in plain | addresses if name.startswith(incomplete))


def _provider_names(incomplete: str) -> list[str]:
    from axiowl.providers.table import PROVIDERS

    return [name.replace("_", "-") for name in PROVIDERS if name.replace("_", "-").startswith(incomplete)]
