# Gradient-boosted trees. Less depth is simpler, then fewer rounds.
boosting:
  steps:
    features:
      _target_: cvledger.model.features.table_features
      scale: false
      categories: ordinal
      dense: true
      max_words: 300
    # The grid chooses the rounds, so no rows are held out to stop on.
    clf: {early_stopping: false, learning_rate: 0.1, min_samples_leaf: 10}
  grid:
    clf__max_depth: [2, 5]
    clf__max_iter: [25, 50, 100, 200]
  classification:
    steps:
      clf: {_target_: sklearn.ensemble.HistGradientBoostingClassifier}
  regression:
    steps:
      clf: {_target_: sklearn.ensemble.HistGradientBoostingRegressor}
