"""The README's commands are run as it shows them, and the manual names all that there is."""

import json
import os
import re
import shlex
import subprocess
import sys
import zipfile

import pytest

from axiowl.cli.table import MODULES, commands_starting_with
from axiowl.core.settings import Settings
from axiowl.providers.table import PROVIDERS
from tests.harness.claude import ClaudeDriver
from tests.harness.codex import CodexDriver
from tests.harness.driver import unique
from tests.harness.model import Model
from tests.harness.sandbox import Sandbox
from tests.harness.wheel import CHECKOUT, build_wheel, copy_of_checkout, install

README = (CHECKOUT / "README.md").read_text()
SHOWN = [
    shlex.split(line, comments=True)
    for block in re.findall(r"```sh\n(.*?)```", README, re.S)
    for line in block.splitlines()
]
# What pip needs to reach its index from this machine.
FOR_PIP = {
    name: value for name, value in os.environ.items() if re.match(r"PIP_|SSL_CERT|REQUESTS_CA|\w+_PROXY", name, re.I)
}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = copy_of_checkout(tmp_path_factory.mktemp("clone"))
    author = "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"
    for words in ("init",), ("add", "."), ("commit", "--no-verify", "-m", "All"):
        subprocess.run(["git", *author, *words], cwd=folder, check=True, capture_output=True)
    return folder


def run(sandbox, command, cwd, env=None):
    done = sandbox.spawn(command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    printed = done.communicate()[0]
    assert done.returncode == 0, printed
    return printed


def does_the_main_job(axiowl):
    with Sandbox(axiowl) as sandbox:
        receipt = sandbox.json("send", "--to", "me", "--from", "me", "--body", "hello", "--wait", "provider")
        return receipt["accepted_by_provider"] and sandbox.json("inbox")[0]["body"] == "hello"


@pytest.mark.providers
@pytest.mark.timeout(600)
def test_the_demo_sets_itself_up(sandbox, clone):
    assert [words for words in SHOWN if words[0] == "python3"] == [
        ["python3", "dev.py", job] for job in ("demo", "test")
    ]
    printed = run(sandbox, [sys.executable, "dev.py", "demo"], clone, FOR_PIP)
    assert "Delivery state: accepted_by_provider" in printed
    assert "\nIs the build green?\n" in printed
    assert not sandbox.state.exists()


@pytest.mark.providers
@pytest.mark.timeout(600)
def test_the_three_steps_connect_real_agents(sandbox, clone):
    (installing,) = (words for words in SHOWN if words[0] == "pipx")
    options = {**FOR_PIP, "PIPX_BIN_DIR": sandbox.bin, "PIP_CONSTRAINT": clone / "requirements.lock"}
    run(sandbox, [sys.executable, "-m", *installing], clone, options)
    sandbox.axiowl = sandbox.bin / "axiowl"
    steps = [words[1:] for words in SHOWN if words[0] == "axiowl"]
    with Model() as model:
        claude, codex = ClaudeDriver(sandbox, model), CodexDriver(sandbox, model)
        claude.prepare(), codex.prepare()
        for words in steps[:2]:
            sandbox.run(*words)
        reviewer, author = claude.start("Reviewer"), codex.start("Author")
        listed, answered, traced = (sandbox.run(*words).stdout for words in steps[2:])
        assert "Reviewer | provider=claude_code_cli" in listed
        assert answered.endswith("\nall green\n")
        assert "Reviewer" in traced
        reviewer.wait_idle()
        answer = unique()
        assert answer in author.call_tool("axiowl_ask", {"to": "Reviewer", "body": f"REPLY WITH {answer}"}).text
    assert "pipx" in json.loads((sandbox.home / ".claude.json").read_text())["mcpServers"]["axiowl"]["command"]


@pytest.mark.providers
@pytest.mark.timeout(600)
def test_it_installs_from_a_wheel_and_from_a_git_url(tmp_path, clone):
    wheel = build_wheel(tmp_path)
    folder = install(wheel, tmp_path / "venv")
    assert does_the_main_job(folder / "axiowl")
    again = [folder / "pip", "install", "--quiet", "--force-reinstall", "--no-deps", f"git+{clone.as_uri()}"]
    subprocess.run(again, check=True)
    assert does_the_main_job(folder / "axiowl")


def test_the_wheel_holds_every_source_file_and_claims_only_axiowl(tmp_path):
    packed = {name for name in zipfile.ZipFile(build_wheel(tmp_path)).namelist() if ".dist-info/" not in name}
    source = tmp_path / "source"
    expected = {
        f"{prefix}{path.relative_to(source)}"
        for top, prefix in (("axiowl", ""), ("actors", "axiowl/"), ("transports", "axiowl/"))
        for path in (source / top).rglob("*")
        if path.is_file()
    }
    assert packed == expected


def test_the_reference_names_every_command_option_and_setting():
    reference = (CHECKOUT / "docs" / "reference.md").read_text()
    for command in (each for word in MODULES for each in commands_starting_with(word)):
        assert re.search(rf"[` ]{' '.join(command.words)}[` ]", reference), command.words
        if command.words != ("relay-session",):
            assert all(each.flags[0] in reference for each in command.parameters if each.flags), command.words
    for name in Settings.__struct_fields__:
        shown = re.search(rf"^\| `{name}` \| `(.*?)` \|", reference, re.M)
        assert json.loads(shown[1]) == getattr(Settings(), name)


def test_the_readme_and_the_table_of_edges_say_what_doctor_says():
    table = (CHECKOUT / "docs" / "providers.md").read_text().splitlines()
    for provider in PROVIDERS.values():
        assert provider.verified
        assert provider.verified in README
        for edge in provider.edges:
            assert provider.verified in next(line for line in table if line.startswith(f"| [`{edge}`]"))


def test_no_link_is_broken():
    for page in [CHECKOUT / "README.md", *(CHECKOUT / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
