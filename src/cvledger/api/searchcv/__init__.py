"""`SearchCV`: `GridSearchCV` on the engine, with no ledger."""
