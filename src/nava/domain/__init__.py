"""Events, value types and ports. Nothing here does I/O."""
