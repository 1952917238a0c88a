"""The model worker: what is sent, what is believed of the answer, and what may be spent.

Only `openai_api` and `anthropic_api` import an SDK, and only `providers` imports them.
"""
