"""Exact ways to share work between candidates. Each says where it applies."""
