"""Reading a well-formed command line. Anything else is left to typer, which explains it."""

from axiowl.cli.command import Command, Parameter
from axiowl.cli.table import commands_starting_with


def parse(words: list[str]) -> tuple[Command, dict[str, object]] | None:
    fitting = [each for each in commands_starting_with(words[0]) if tuple(words[: len(each.words)]) == each.words]
    if not fitting:
        return None
    command = max(fitting, key=lambda each: len(each.words))
    try:
        texts = _sort_out(command, words[len(command.words) :])
        return command, {each.name: _value(each, texts[each.name]) for each in command.parameters}
    except (LookupError, ValueError):
        return None


def _sort_out(command: Command, words: list[str]) -> dict[str, list[str]]:
    options = {flag: each for each in command.parameters for flag in each.flags}
    arguments = [each for each in command.parameters if not each.flags]
    texts: dict[str, list[str]] = {each.name: [] for each in command.parameters}
    while words:
        word = words.pop(0)
        if not word.startswith("-") or word == "-":
            texts[(arguments[0] if arguments[0].many else arguments.pop(0)).name].append(word)
            continue
        flag, has_value, value = word.partition("=")
        option = options[flag]
        if option.kind is bool and has_value:
            raise ValueError(word)
        texts[option.name].append(value if has_value or option.kind is bool else words.pop(0))
    return texts


def _value(parameter: Parameter, texts: list[str]) -> object:
    if (parameter.required and not texts) or (parameter.choices and not set(texts) <= set(parameter.choices)):
        raise ValueError(parameter.name)
    if parameter.kind is bool:
        return bool(texts)
    values = [parameter.kind(text) for text in texts]
    if parameter.many:
        return values
    return values[-1] if values else parameter.default
