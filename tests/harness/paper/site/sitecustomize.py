"""Puts the paper providers, short constants and traps into every Python process of a sandbox.

The product has no door for any of this: its modules are changed here, just after they are imported.
"""

import functools
import os
import signal
import sys

PAPER_HOME = os.path.join(os.environ.get("HOME", "/nonexistent"), ".paper")
PROVIDERS_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "providers")


def spring(point):
    """If a trap is set at this point, remove it and kill the process that it names (0 is this one)."""
    trap = os.path.join(PAPER_HOME, "traps", point)
    try:
        victim = os.readlink(trap)
        os.unlink(trap)
    except FileNotFoundError:
        return
    if victim == "raise":
        raise RuntimeError(f"planted at {point}")
    if victim != "pass":
        os.kill(int(victim) or os.getpid(), signal.SIGKILL)


def _trapped(function, name):
    @functools.wraps(function)
    def wrapper(*arguments, **options):
        spring(f"before {name}")
        result = function(*arguments, **options)
        spring(f"after {name}")
        return result

    return wrapper


def _add_providers(table):
    from importlib import import_module

    for name in "paper", "ream":
        table.PROVIDERS[name] = table.BY_EDGE[name] = import_module(f"axiowl.providers.{name}").PROVIDER
        table.EDGE_NAMES += (name,)


def _alter(module):
    if module.__name__ == "axiowl.providers":
        module.__path__.append(PROVIDERS_FOLDER)
    if module.__name__ == "axiowl.providers.table":
        _add_providers(module)
    for name, value in CHANGES.get(module.__name__, ()):
        if value == "trap":
            kind, _, method = name.rpartition(".")
            owner = getattr(module, kind) if kind else module
            setattr(owner, method, _trapped(getattr(owner, method), name))
        else:
            getattr(module, name)  # a constant that was renamed must not go unnoticed
            setattr(module, name, eval(value))


class _Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name not in CHANGES:
            return None
        others = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not cls)
        spec = next(filter(None, others))
        run = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (run(module), _alter(module))
        return spec


def _shift_clock():
    """The wall clock is off by as many seconds as the link `clock` says, from one moment to the next."""
    import time

    def shifted(real=time.time):
        return real() + float(os.readlink(os.path.join(PAPER_HOME, "clock")))

    time.time = shifted


CHANGES = {"axiowl.providers": [], "axiowl.providers.table": []}
if os.path.exists(os.path.join(PAPER_HOME, "changes")):
    with open(os.path.join(PAPER_HOME, "changes")) as changes:
        for line in changes:
            module_name, *change = line.rstrip("\n").split(" ", 2)
            CHANGES.setdefault(module_name, []).append(change)
if os.path.lexists(os.path.join(PAPER_HOME, "clock")):
    _shift_clock()
sys.meta_path.insert(0, _Finder)
