"""Shows that the reference is steady under load, faults and bad input."""
