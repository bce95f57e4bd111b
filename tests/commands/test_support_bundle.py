"""`axiowl support-bundle`."""

import json
import zipfile

from axiowl.install.support_bundle import Redactor


def bundle(sandbox, **options):
    path = sandbox.json("support-bundle", **options)["path"]
    (only,) = sandbox.project.iterdir()
    assert (str(only), only.stat().st_mode & 0o777) == (path, 0o600)
    with zipfile.ZipFile(only) as packed:
        return {name: packed.read(name).decode() for name in packed.namelist()}


def test_it_has_the_evidence_and_no_body_or_secret(sandbox):
    sandbox.env |= {"HTTPS_PROXY": "http://ann:proxy-password@127.0.0.1:9", "OPENAI_API_KEY": "dummy-openai-key"}
    sent = sandbox.json("send", "--from", "me", "--to", "me", "--body", "a private body")
    secret = (sandbox.state / "runtime/endpoint").read_text().split("secret=")[1].split()[0]
    (sandbox.state / "runtime/request.json").write_text('{"body": "a private body"}')
    (sandbox.state / "logs/service.log.1").write_text(f"{secret} via {sandbox.env['HTTPS_PROXY']}: dummy-openai-key\n")

    files = bundle(sandbox)
    assert json.loads(files["status.json"])["running"]
    assert json.loads(files["doctor.json"])["ok"]
    assert files["registry/agents.tsv"].startswith("agent_id\t")
    assert sent["message_id"] in files["logs/delivery.jsonl"]
    assert files["logs/service.log.1"] == "[removed] via http://[removed]@127.0.0.1:9: [removed]\n"
    assert " request.json\n" in files["runtime.txt"]
    assert "HTTPS_PROXY" in files["places.json"]
    for private in ("a private body", secret, "proxy-password", "dummy-openai-key"):
        assert not [name for name, text in files.items() if private in text]


def test_it_is_written_when_the_service_cannot_start(sandbox):
    sandbox.state.mkdir()
    (sandbox.state / "config.toml").write_text("max_hopps = 3\n")
    files = bundle(sandbox)
    assert "max_hopps" in json.loads(files["status.json"])["error"]
    assert files["config.toml"] == "max_hopps = 3\n"


def test_keys_are_known_by_their_shape_and_ordinary_text_stays():
    redact = Redactor([], {"MY_TOKEN": "1", "PWD": "/home/ann/work"})
    assert redact(b"401 sk-ant-0123456789abcdef, Bearer abc.def.ghi") == b"401 [removed], [removed]"
    ordinary = b'{"target": "task-force-reviewer-of-1", "url": "https://host/a@b", "cwd": "/home/ann/work"}'
    assert redact(ordinary) == ordinary
