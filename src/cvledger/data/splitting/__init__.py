"""Test rows and folds that do not leak."""
