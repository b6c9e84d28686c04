"""The router as a process: its sockets, its parts put together, its log and its exit."""
