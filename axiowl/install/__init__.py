"""Putting AxiOwl into providers' configuration, and taking it out again."""
