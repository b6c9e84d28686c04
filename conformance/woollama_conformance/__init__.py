"""An offline contract suite and differential oracle for woollama-style routers."""
