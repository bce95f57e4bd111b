"""Agents on other machines, over SSH."""

from axiowl.core.agents import REMOTE
from axiowl.providers.spec import Provider

PROVIDER = Provider(
    name=REMOTE,
    title="Other machines",
    edges={REMOTE: ""},
    homes=lambda _: [],
    programs=("ssh",),
    # Each login has new ones, which recorded ones would outrank.
    secret_variables=("SSH_AUTH_SOCK", "KRB5CCNAME"),
    verified="OpenSSH 9.2",
    window=256,
    is_local=False,
)
