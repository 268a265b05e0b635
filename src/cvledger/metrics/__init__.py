"""Scorers as functions of stored predictions, and decision thresholds."""
