"""Sandboxes, a scripted model and drivers of real agent programs, shared by tests and benchmarks."""
