"""The correction, intervals, comparisons and the verdict: arrays in, numbers out."""
