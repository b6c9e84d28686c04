"""The programs that the benchmark runs as processes of their own. Each is a script."""
