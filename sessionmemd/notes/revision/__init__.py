"""A model's sections of the notes: what is sent, and what is believed of the answer.

reviser.py    One call, from its request to the revised sections. Start here.
prompt.py     The prompt and the request. `excerpt.py` turns a message into a line of it.
answer.py     The answer's schema and checks.
"""
