"""Data the suite judges by: transcripts, recordings of real providers, and JSON Schemas."""
