"""The version of the project. Both distributions read it from here when they are built."""

VERSION = "0.3.2"
