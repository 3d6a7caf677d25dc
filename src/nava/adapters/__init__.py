"""The outside world, behind the ports in `nava.domain.ports`."""
