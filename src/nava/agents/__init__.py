"""Userland: what an agent is told, and what it does next."""
