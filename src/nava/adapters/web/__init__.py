"""Fetching pages, and turning them into text."""
