# CatBoost: `pip install catboost`. It stops early, so the rounds need no axis.
# Less depth is simpler.
catboost:
  steps:
    features:
      _target_: cvledger.model.features.table_features
      scale: false
      categories: native
      max_words: 300
    clf:
      iterations: 2000
      early_stopping_rounds: 50
      learning_rate: 0.05
  grid:
    clf__depth: [4, 6]
  simpler: {clf__depth: low}
  classification:
    steps:
      clf: {_target_: catboost.CatBoostClassifier}
  regression:
    steps:
      clf: {_target_: catboost.CatBoostRegressor}
