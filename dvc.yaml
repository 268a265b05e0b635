# Each stage depends on its settings' file as well as on `params`, because DVC takes 1 and 1.0
# for one value. A persistent output keeps DVC's run cache from standing in for a stage that
# must consult the ledger.
stages:
  compose:
    desc: Check conf/ and write params.yaml
    cmd: cvledger stage compose
    always_changed: true  # to notice another Python environment
    deps:
      - conf
      - data/raw
      - src
    outs:
      - params.yaml: {cache: false, persist: true}
      - .cvledger/composed.yaml: {cache: false, persist: true}
      - .cvledger/local/libraries/unchanged: {cache: false}
      - .cvledger/local/file-named-in-data.path: {cache: false}
      - .cvledger/settings

  prepare:
    desc: Read the file into a typed table with row identities
    cmd: cvledger stage prepare
    deps:
      - data/raw
      - .cvledger/settings/data.yaml
    params: [data]
    outs:
      - data/prepared
      - data/identities: {persist: true}

  split:
    desc: Set the test rows apart
    cmd: cvledger stage split
    deps:
      - data/prepared
      - .cvledger/settings/split.yaml
    params: [split]
    outs:
      - data/split/train.parquet
      - data/split/test.parquet
      - data/split/split.json

  grid-search:
    desc: Score every candidate on every fold, and refit the winner
    cmd: cvledger stage grid-search
    deps:
      - data/split/train.parquet
      - data/prepared/keys.bin
      - .cvledger/settings/cv.yaml
      - .cvledger/settings/model.yaml
      - .cvledger/settings/search.yaml
      - .cvledger/settings/decision.yaml
    params: [cv, model, search, decision]
    outs:
      - data/search
      - models/winner
      - reports/candidates.csv

  test-evaluate:
    desc: Score on the test rows, if a look is approved and the budget allows
    cmd: cvledger stage test-evaluate
    deps:
      - data/search
      - models/winner
      - data/split/train.parquet
      - data/split/test.parquet
      - looks.yaml
      - .cvledger/settings/test.yaml
      - .cvledger/settings/release.yaml
      - .cvledger/settings/tracking.yaml
    params: [test, release, tracking]
    outs:
      - data/looks: {persist: true}
      - models/release

  diagnose:
    desc: Study the winner, without the test labels
    cmd: cvledger stage diagnose
    deps:
      - data/search
      - data/split
      - .cvledger/settings/diagnose.yaml
    params: [diagnose]
    outs:
      - data/studies.json

  report:
    desc: Set this run against the whole ledger
    cmd: cvledger stage report
    deps:
      - data/search
      - data/looks
      - data/studies.json
      - data/split/split.json
      - .cvledger/settings/tracking.yaml
    outs:
      - reports/report.html
      - reports/report.md: {cache: false, persist: true}
      - reports/plots: {cache: false, persist: true}
    metrics:
      - reports/metrics.json: {cache: false, persist: true}

# A plot without `x` runs along its file's points. Those of roc and precision_recall are one for
# each percent, and none unless there are two classes.
plots:
  - reports/plots/scores.json:
      {title: Scores and their intervals, template: bar_horizontal, x: score, y: name, y_label: ""}
  - reports/plots/families.json:
      {title: Each family's best, template: bar_horizontal, x: score, y: family,
       x_label: validation score}
  - reports/plots/parameters.json:
      {title: Along the winner's parameters, template: bar_horizontal, x: score, y: setting,
       x_label: validation score}
  - reports/plots/candidates.json:
      {title: Candidates from the best down, template: simple, x: place, y: validation,
       y_label: validation score}
  - reports/plots/history.json:
      {title: Scores as tries accumulate, template: simple, x: tries, y: [best, corrected],
       y_label: score}
  - reports/plots/calibration.json:
      {title: Calibration on the validation rows, template: simple, x: predicted, y: observed}
  - reports/plots/roc.json:
      {title: ROC on the validation rows, template: simple,
       x_label: false positive rate (%), y_label: true positive rate (%)}
  - reports/plots/precision_recall.json:
      {title: Precision and recall on the validation rows, template: simple,
       x_label: recall (%), y_label: precision (%)}
