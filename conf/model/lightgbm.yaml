# LightGBM: `pip install lightgbm`. It stops early, so the rounds need no axis.
# Fewer leaves are simpler, then larger ones.
lightgbm:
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
      colsample_bytree: 0.8
      # With its default of 100, it cannot split on the categories of a small table.
      min_data_per_group: 10
      # Otherwise it picks its method by a timing, and reruns can differ.
      force_col_wise: true
      deterministic: true
  grid:
    clf__num_leaves: [4, 16, 64]
    clf__min_child_samples: [5, 20]
  classification:
    steps:
      clf: {_target_: lightgbm.LGBMClassifier}
  regression:
    steps:
      clf: {_target_: lightgbm.LGBMRegressor}
