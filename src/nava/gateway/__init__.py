"""The kernel: the one way in which model calls and tool calls reach the world."""
