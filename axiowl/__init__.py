"""AxiOwl lets one coding agent's session message another by name."""

__version__ = "0.1.0"
