"""Which providers are here, and what their installers need to know."""

import os
from importlib import import_module

import msgspec

from axiowl.core.hosts import Place
from axiowl.install.executable import this_executable
from axiowl.providers.installer import Installer, Setup
from axiowl.providers.spec import Provider
from axiowl.providers.table import PROVIDERS
from axiowl.store.config import load_settings
from axiowl.system.paths import Layout, home_state_root
from axiowl.transports.caller import Caller

LOCAL_PROVIDERS = [provider for provider in PROVIDERS.values() if provider.is_local]


def locate(caller: Caller) -> dict[str, Place]:
    # A variable that is not text cannot be sent, and is none that a provider reads.
    env = {name: value for name, value in os.environ.items() if _is_text(name + value)}
    return msgspec.convert(caller.call("locate", {"env": env}), dict[str, Place])


def _is_text(text: str) -> bool:
    return text.encode(errors="replace").decode() == text


def is_here(provider: Provider, place: Place) -> bool:
    return bool(place.program) or (provider.is_present(place) and not provider.shares_home)


def installer_for(provider: Provider, place: Place, layout: Layout) -> Installer:
    env = {} if layout.root == home_state_root() else {"AXIOWL_HOME": layout.root}
    kind: type[Installer] = import_module(f"axiowl.providers.{provider.name}.install").INSTALLER
    return kind(Setup(layout, place, this_executable(), env, load_settings(layout.config)))


def typed_name(provider: Provider) -> str:
    return provider.name.replace("_", "-")
