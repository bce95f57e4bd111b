"""The `axiowl` command. Nothing is imported here, because `send` has to start fast."""
