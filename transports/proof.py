"""How the two ends of a loopback TCP connection, which any user can open, prove themselves.

1. client: its nonce    2. service: its nonce, then its proof over the client's    3. client: its proof

Nonces and proofs are hexadecimal. The address is signed too, so a proof cannot be passed to another port.
"""

import hmac
import os

from axiowl.core.errors import AxiOwlError

NONCE_SIZE = 32


def new_nonce() -> bytes:
    return os.urandom(NONCE_SIZE // 2).hex().encode()


def proof(secret: str, role: str, address: str, nonce: bytes) -> bytes:
    return hmac.new(secret.encode(), f"{role} {address} ".encode() + nonce, "sha256").hexdigest().encode()


def is_proof(offered: bytes, secret: str, role: str, address: str, nonce: bytes) -> bool:
    return hmac.compare_digest(offered, proof(secret, role, address, nonce))


def answer_service(challenge: bytes, secret: str, address: str, own_nonce: bytes) -> bytes:
    """The client's proof, given only to a service that has proven itself."""
    if not is_proof(challenge[NONCE_SIZE:], secret, "service", address, own_nonce):
        raise ConnectionRefusedError(f"what listens on {address} is not this user's AxiOwl service")
    return proof(secret, "client", address, challenge[:NONCE_SIZE])


def unproven() -> AxiOwlError:
    return AxiOwlError("refused: this client did not prove that it holds the secret in runtime/endpoint")
