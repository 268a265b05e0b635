metric: null       # a scikit-learn scorer; by default ROC AUC, balanced accuracy or RMSE, by task
also: []           # more metrics to report
select: best       # or one_std_err: the simplest candidate within a standard error of the best
sample: null       # try only this many random candidates of the grid
stopping_size: 0.1 # the share of its training rows that a booster holds out to stop early
seed: 0            # for the sample, the stopping rows, and for estimators that have no seed
accepted_leaks: []        # columns or families that look like a leak, which you have checked
tune_on_test_rows: false  # true lets a search use up rows that earlier searches held out
