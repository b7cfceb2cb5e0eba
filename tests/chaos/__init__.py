"""Random kills of podvisor's processes, judged from outside. `make chaos` runs it."""
