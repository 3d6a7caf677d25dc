"""A run in forms that other people and programs read."""
