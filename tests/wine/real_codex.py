"""Codex's Windows program behind npm's shim, on the scripted model. `test_under_wine.py` runs this inside Wine."""

import os
import shutil
import subprocess
import uuid
from pathlib import Path

import psutil

from axiowl.system.processes import runnable
from tests.harness.codex_client import CONFIG, PLAIN_MODEL, Client, as_input
from tests.harness.model import Model
from tests.harness.sandbox import kill
from tests.harness.waiting import wait_for
from tests.platform.test_windows import make_npm_shim

TEXT = 'Zoë 日本語 & "%PATH%"\nsecond line'


def test_an_open_thread_and_then_a_closed_one_get_mail_and_reply(sandbox):
    model, home = sandbox.cleanup.enter_context(Model()), sandbox.folder("home/.codex")
    (home / "config.toml").write_text(CONFIG.format(model=PLAIN_MODEL, url=model.url, unload_delay=1))
    (home / "installation_id").write_text(str(uuid.uuid4()))  # under Wine 8, Codex fails to make this file
    make_npm_shim(
        sandbox, Path(os.environ["WINDOWS_NODE_MODULES"], "@openai/codex/bin/codex.js"), sandbox.bin / "codex"
    )
    sandbox.env["PATH"] += os.pathsep + str(Path(shutil.which("node")).parent)
    sandbox.env["CODEX_HOME"] = str(home)  # Codex asks Windows for the user's folder, whatever USERPROFILE says
    sandbox.run("install", "codex")

    command = runnable([str(sandbox.bin / "codex.cmd"), "app-server"], sandbox.env)
    server = sandbox.spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    editor = Client("editor", lambda message: server.stdin.write(f"{message}\n".encode()), server.stdout)
    thread = editor.call("thread/start", cwd=str(sandbox.project))["thread"]["id"]
    wait_for(lambda: any(each["params"].get("status") == "ready" for each in editor.notifications), "our tools", 120)
    editor.call("turn/start", threadId=thread, input=as_input("hello"))
    model.wait_seen("hello", thread)

    def is_live():
        sandbox.run("discover", "codex")
        return next(row["live"] for row in sandbox.json("list", "agents") if row["provider_session_id"] == thread)

    def reply_to(word):
        body = f"{TEXT}\nREPLY WITH {word}"
        receipt = sandbox.json("send", "--to", thread, "--from", "me", "--body", body, "--wait", "reply")
        assert receipt["replied"] and len(model.find(body, thread)) == 1
        return receipt["reply"]["body"]

    assert is_live()
    assert reply_to("open") == "open"
    kill([psutil.Process(server.pid), *psutil.Process(server.pid).children(recursive=True)])
    wait_for(lambda: not is_live(), "the thread to close")
    assert reply_to("resumed") == "resumed"
