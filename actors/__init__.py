"""The service: a supervisor, its actors and its child processes."""
