"""Calling a model, whatever for: the providers, and what may be spent.

    api.py        What all providers share. `providers.py` picks one, and its key.
    budget.py     The daily cap on tokens. `backoff.py` has the pause after a failure.

Only `openai_api.py` and `anthropic_api.py` import an SDK, and only `providers.py` imports them.
"""
