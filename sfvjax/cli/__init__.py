"""The command line: Hydra, and what is printed."""
