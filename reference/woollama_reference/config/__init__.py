"""The environment and the config files, validated."""
