"""AxiOwl lets one coding agent's session message another by name."""

__version__ = "0.1.0"
__all__ = ["AgentRow", "AsyncClient", "AxiOwlError", "Client", "Letter", "NotAccepted", "Receipt", "__version__"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from axiowl.client import AsyncClient, Client, NotAccepted
    from axiowl.core.errors import AxiOwlError
    from axiowl.core.messages import Letter, Receipt
    from axiowl.core.requests import AgentRow
else:

    def __getattr__(name):
        # Loaded on first use: every `axiowl send` passes through this file.
        if name not in __all__:
            raise AttributeError(f"module 'axiowl' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module("axiowl.client"), name)
