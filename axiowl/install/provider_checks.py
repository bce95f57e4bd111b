"""What `doctor` asks about one provider."""

import shlex
import subprocess
from collections.abc import Iterator

import msgspec

from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import Check, Place
from axiowl.core.text import one_line
from axiowl.install.engine import apply
from axiowl.install.findings import RESTART, Finding, ImpatientCaller, failure, good, warning
from axiowl.install.setup import installer_for, typed_name
from axiowl.providers.spec import Provider
from axiowl.system.paths import Layout
from axiowl.system.processes import runnable

_VERSION_SECONDS = 30


def check_provider(provider: Provider, place: Place, layout: Layout) -> list[Finding]:
    findings = []
    if provider.is_local and provider.programs:
        findings.append(_version(provider, place))
    findings.append(good(provider.name, "verified against", provider.verified or "nothing on record"))
    if provider.is_local:
        findings += _installation(provider, place, layout)
    findings += _edge(provider, place, layout)
    return findings


def _from(provider: Provider, check: Check) -> Finding:
    if not check.ok:
        return failure(provider.name, check.name, check.detail, check.fix or "axiowl support-bundle")
    return good(provider.name, check.name, check.detail)


def _version(provider: Provider, place: Place) -> Finding:
    if not place.program:
        detail = f"`{provider.programs[0]}` is not on PATH, so AxiOwl cannot start it"
        return warning(provider.name, "version", detail, "axiowl doctor, in a shell that finds it")
    command = [place.program, "--version"]
    try:
        done = subprocess.run(
            runnable(command, place.env),
            env=place.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_VERSION_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        problem = str(error)
    else:
        if done.returncode == 0:
            first_line = done.stdout.decode(errors="replace").strip().partition("\n")[0]
            return good(provider.name, "version", f"{one_line(first_line)[:200]} at {place.program}")
        problem = f"exit code {done.returncode}: {one_line(done.stderr.decode(errors='replace'))[-200:]}"
    fix = f"reinstall {provider.title} until `{shlex.join(command)}` works"
    return failure(provider.name, "version", f"{place.program} does not run ({problem})", fix)


def _installation(provider: Provider, place: Place, layout: Layout) -> Iterator[Finding]:
    name, install = "MCP entry and settings", f"axiowl install {typed_name(provider)}"
    try:
        installer = installer_for(provider, place, layout)
        wants = installer.wants()
        changes, errors = apply(layout, provider.name, wants, dry_run=True)
        for error in errors:
            yield failure(provider.name, name, error, install)
        if changes:
            is_new = all(change.action == "add" for change in changes)
            what = "missing from" if is_new else "out of date, or for another executable or state root, in"
            paths = ", ".join(dict.fromkeys(change.path for change in changes))
            yield failure(provider.name, name, f"{what} {paths}", install)
        elif wants and not errors:
            yield good(provider.name, name, f"in place, for {installer.setup.executable}")
        for check in installer.checks():
            yield _from(provider, check)
    except (AxiOwlError, OSError) as error:
        yield failure(provider.name, name, str(error), install)


def _edge(provider: Provider, place: Place, layout: Layout) -> Iterator[Finding]:
    if not provider.is_present(place):
        yield warning(provider.name, "sessions", "it has not been run yet")
        return
    discover = f"axiowl discover {typed_name(provider)}"
    try:
        with ImpatientCaller(layout) as caller:
            passes = caller.call("discover", {"what": provider.name})
            found = next(each for each in passes if each["provider"] == provider.name)
            if found["error"]:
                yield failure(provider.name, "sessions", found["error"], f"axiowl service stop && {discover}")
            else:
                yield good(provider.name, "sessions", f"{found['sessions']} found, {found['live']} live")
            if problems := found["problems"]:
                yield warning(provider.name, "unreadable", f"{len(problems)}, such as: {problems[0]}", discover)
            for check in msgspec.convert(caller.call("check_provider", {"provider": provider.name}), list[Check]):
                yield _from(provider, check)
    except AxiOwlError as error:
        yield failure(provider.name, "edge", f"{error}; see {layout.service_log}", RESTART)
