"""The oracle's part of `run`: a fixed slice of generated sessions, and scenarios that `diff` saved."""
