"""Calling a model, whatever for: the providers, and what may be spent.

    caller.py     One call, from its reservation to its cost. Start here.
    api.py        What all providers share. `providers.py` picks one, and its key.
    headless.py   An agent's program as a provider. Its command line is in the agent's folder.
    json_text.py  How conversation text stands in a prompt.
    budget.py     The daily cap on tokens. `backoff.py` has the pause after a failure.

Only `openai_api.py` and `anthropic_api.py` import an SDK, and only `providers.py` imports them.
"""
