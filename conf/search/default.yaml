metric: null       # a scikit-learn scorer; by default ROC AUC, balanced accuracy or RMSE, by task
also: []           # more metrics to report
select: best       # or one_std_err: the simplest candidate within a standard error of the best
strategy: grid     # or race: stop candidates that fall behind; or optuna, with sample or time_limit
sample: null       # try only this many candidates of the grid
time_limit: null   # for all fits, such as 10m
fit_time_limit: null  # for one fit, such as 90s: a slower candidate fails
stopping_size: 0.1 # the share of its training rows that a booster holds out to stop early
seed: 0            # for the sample, the stopping rows, and for estimators that have no seed
accepted_leaks: []        # columns or families that look like a leak, which you have checked
tune_on_test_rows: false  # true lets a search use up rows that earlier searches held out
