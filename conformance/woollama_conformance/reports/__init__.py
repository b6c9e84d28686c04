"""Shows a report to people and to CI systems."""
