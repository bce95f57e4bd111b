"""The MCP server: a small shim for each session, and one host process for all."""
