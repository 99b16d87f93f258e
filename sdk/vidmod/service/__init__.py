"""`vidmod serve`: the HTTP API and the reviewers' pages, over `review` and the store.

All but `settings.py` need the extra `service`.
"""
