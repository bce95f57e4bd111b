"""Agents on other machines, over SSH."""

from axiowl.core.agents import REMOTE
from axiowl.providers.spec import Provider

PROVIDER = Provider(
    name=REMOTE,
    title="Other machines",
    edges={REMOTE: ""},
    homes=lambda _: [],
    programs=("ssh",),
    variables=("SSH_AUTH_SOCK",),
    window=256,
    is_local=False,
)
