"""The one loop that every model request runs through."""
