"""How often leaky tries and copies are found on real tables, and how often falsely."""
