"""The one function that takes data through every stage, and what users call it by."""
