"""The formats that clients and backends speak, read and written with no I/O."""
