"""One folder a provider, and what they share. `table.py` lists them."""
