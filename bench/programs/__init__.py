"""What the benchmark runs as processes of their own. Each is a script that imports no sibling."""
