"""Cases on the router as a program: its config, its sockets and who may use them."""
