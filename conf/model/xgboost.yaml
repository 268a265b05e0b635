# XGBoost: `pip install xgboost`. It stops early, so the rounds need no axis.
# Less depth is simpler, then heavier leaves.
xgboost:
  steps:
    features:
      _target_: cvledger.model.features.table_features
      scale: false
      categories: native
      max_words: 300
    clf:
      n_estimators: 2000
      early_stopping_rounds: 50
      learning_rate: 0.05
      subsample: 0.8
      colsample_bytree: 0.8
      enable_categorical: true
  grid:
    clf__max_depth: [2, 4, 6]
    clf__min_child_weight: [1, 5]
  simpler: {clf__max_depth: low, clf__min_child_weight: high}
  classification:
    steps:
      clf: {_target_: xgboost.XGBClassifier}
  regression:
    steps:
      clf: {_target_: xgboost.XGBRegressor}
