"""Conversations. The router keeps their handles; backends own their transcripts."""
