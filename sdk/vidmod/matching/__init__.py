"""Answering questions: from a query's rows to matches and hits."""
