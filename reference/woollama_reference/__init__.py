"""The reference router."""
