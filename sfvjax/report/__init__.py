"""What a run gives people to read: explanations, output files, the page and its plots."""
