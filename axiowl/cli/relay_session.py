"""`axiowl relay-session`: the far end of an SSH link."""
