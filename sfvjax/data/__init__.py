"""Claims and gold, as the stages pass them on."""
