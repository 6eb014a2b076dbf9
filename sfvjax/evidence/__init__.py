"""Weighing claims into the terms of the objective."""
