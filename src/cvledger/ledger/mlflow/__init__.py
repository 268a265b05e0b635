"""The MLflow store that holds the ledger.

`address` says where it is, `store.Store` reads it, and `writing` and `batches` add to it.
`transfer.StoreSide` lets `ledger.transfer` copy entries from it and into it.
"""
