"""Timing, isolation and tables, shared by every suite."""
