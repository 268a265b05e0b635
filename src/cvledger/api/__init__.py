"""The Python interface: `Project` and `Try`, which use the ledger, and `SearchCV`."""
