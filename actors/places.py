"""Where each provider's program and home are, whoever started the service.

A person's shell is believed and recorded. The environment of an agent's session, or of whatever started
the service, only fills gaps. Keys are kept in memory and never recorded.
"""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from axiowl.core.hosts import Place
from axiowl.providers.spec import Provider
from axiowl.providers.table import PROVIDERS
from axiowl.system.files import replace_file
from axiowl.system.processes import general_variables


def _only(names: Iterable[str], env: Mapping[str, str]) -> dict[str, str]:
    return {name: env[name] for name in names if name in env}


def _is_inside_session(env: Mapping[str, str]) -> bool:
    return any(name in env for provider in PROVIDERS.values() for name in provider.session_variables)


def _seen_from(env: Mapping[str, str], provider: Provider) -> Place:
    path = env.get("PATH", os.defpath)
    found = filter(None, (shutil.which(program, path=path) for program in provider.programs))
    program = next((each for each in found if os.path.isabs(each)), "")
    return Place(program, {**general_variables(env), "PATH": path, **_only(provider.variables, env)})


def _with_program(place: Place, other: Place) -> Place:
    """The program comes with the PATH that it was found on, where its interpreter is too."""
    if os.path.exists(place.program) or not os.path.exists(other.program):
        return place
    return Place(other.program, {**place.env, "PATH": other.env.get("PATH", os.defpath)})


class Places:
    def __init__(self, path: str, starter_env: Mapping[str, str]) -> None:
        self._path, self._starter_env = path, starter_env
        try:
            self._recorded = msgspec.json.decode(Path(path).read_bytes(), type=dict[str, Place])
        except (FileNotFoundError, msgspec.DecodeError):
            self._recorded = {}
        self._known: dict[str, Place] = {}
        self._secrets: dict[str, dict[str, str]] = {}

    def of(self, provider: Provider) -> Place:
        if provider.name not in self._known:
            self._learn(provider, self._starter_env, is_believed=False)
        place = self._known[provider.name]
        return Place(place.program, {**place.env, **self._secrets.get(provider.name, {})})

    def record(self, env: Mapping[str, str]) -> None:
        is_believed = not _is_inside_session(env)
        for provider in PROVIDERS.values():
            self.of(provider)
            self._learn(provider, env, is_believed=is_believed)
        if self._recorded != self._known:
            replace_file(self._path, msgspec.json.format(msgspec.json.encode(self._known)), durable=True)
            self._recorded = dict(self._known)

    def _learn(self, provider: Provider, env: Mapping[str, str], *, is_believed: bool) -> None:
        seen, recorded = _seen_from(env, provider), self._recorded.get(provider.name)
        before = self._known.get(provider.name) or recorded or seen
        place = _with_program(seen, before) if is_believed or not recorded else _with_program(before, seen)
        self._known[provider.name] = place
        # A key goes only with the settings that it came with, such as the address of its server.
        settings = _only(provider.variables, place.env)
        if settings != _only(provider.variables, before.env):
            self._secrets.pop(provider.name, None)
        if settings == _only(provider.variables, env) and not _is_inside_session(env):
            self._secrets[provider.name] = {
                **self._secrets.get(provider.name, {}),
                **_only(provider.secret_variables, env),
            }
