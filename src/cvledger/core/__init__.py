"""What every layer shares: predictions, keys, paths, errors and printing."""
