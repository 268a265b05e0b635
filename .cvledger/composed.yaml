data:
  path: data/raw/credit_data.csv
  target: Status
  test_path: null
  source: null
  task: auto
  positive: null
  keep_labels: []
  id: []
  group: null
  time: null
  calendar: true
  weight: null
  copies: all
  text: []
  drop: []
  encoding: utf-8
  sheet: null
  column_names: []
  decimal: null
  day_first: null
  missing: []
  columns: {}
split:
  method: null
  test_size: 3954
  stratify: null
  seed: 123
  cutoff: null
  gap: null
  column: null
  test_value: test
cv:
  scheme: auto
  n_splits: null
  n_repeats: null
  shuffle: null
  seed: 0
  gap: null
model:
  logistic:
    steps:
      features:
        _target_: cvledger.model.features.table_features
      clf:
        _target_: sklearn.linear_model.LogisticRegression
        max_iter: 1000
    grid:
      clf__C:
      - 0.001
      - 0.01
      - 0.1
      - 1.0
      - 10.0
      - 100.0
  boosting:
    steps:
      features:
        _target_: cvledger.model.features.table_features
        scale: false
        categories: ordinal
        dense: true
        max_words: 300
      clf:
        early_stopping: false
        learning_rate: 0.1
        min_samples_leaf: 10
    grid:
      clf__max_depth:
      - 2
      - 5
      clf__max_iter:
      - 25
      - 50
      - 100
      - 200
    classification:
      steps:
        clf:
          _target_: sklearn.ensemble.HistGradientBoostingClassifier
    regression:
      steps:
        clf:
          _target_: sklearn.ensemble.HistGradientBoostingRegressor
search:
  metric: null
  also: []
  select: best
  strategy: grid
  sample: null
  time_limit: null
  fit_time_limit: null
  stopping_size: 0.1
  seed: 0
  accepted_leaks: []
  tune_on_test_rows: false
decision:
  threshold: auto
test:
  auto: true
  budget: 3
  candidates: 1
diagnose:
  level: quick
  seed: 0
release:
  refit_on_all: false
tracking:
  uri: null
  experiment: cvledger
  sync: true
compute:
  n_jobs: -1
  scheduler: null
  cache_gb: 2
