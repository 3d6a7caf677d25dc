"""Everything that is known about runs, as folds over the ledger."""
