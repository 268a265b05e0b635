uri: null          # an MLflow server or SQLite file; else MLFLOW_TRACKING_URI; else mlflow.db here
experiment: cvledger
sync: true         # a look first merges an SQLite ledger with the default DVC remote, if there is one
