"""Agents on other machines, over SSH."""

from axiowl.core.agents import REMOTE
from axiowl.providers.spec import Provider

PROVIDER = Provider(
    name=REMOTE,
    title="Other machines",
    edges={REMOTE: ""},
    homes=lambda _: [],
    programs=("ssh",),
    secret_variables=("SSH_AUTH_SOCK",),  # each login has a new one, which a recorded one would outrank
    verified="OpenSSH 9.2",
    window=256,
    is_local=False,
)
