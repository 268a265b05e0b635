"""The MLflow store that holds the ledger."""
