"""The forms that data comes in and goes back to."""
