"""`estimator.SearchCV`: `GridSearchCV` on cvledger's engine, with a corrected score."""
