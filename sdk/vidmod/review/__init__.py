"""Checks as durable jobs, cases, decisions, appeals, tokens and webhooks, all in the catalog.

Nothing here knows of HTTP. `desk.py` puts the parts together.
"""
