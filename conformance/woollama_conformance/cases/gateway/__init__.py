"""What any OpenAI-compatible gateway owes."""
