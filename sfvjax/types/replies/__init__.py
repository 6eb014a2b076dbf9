"""Replies as models and people write them: sentences, worked solutions, transcripts and translations."""
