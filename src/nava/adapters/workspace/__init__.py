"""The user's folder: where paths lead, what changed, and how to put it back."""
