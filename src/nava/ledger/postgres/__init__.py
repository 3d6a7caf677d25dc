"""The ledger on PostgreSQL, where several machines share it."""
