"""The built-in extractor: messages in, items out, with no model and no IO.

state.py      `ExtractorState`, which absorbs messages and holds their items. Start here.
item.py       What an item is.
dialogue.py   What the user and the agent said.
answers.py      Pairs the user's answers with the agent's questions.
sentences.py    Splits Markdown into sentences that can stand alone.
classify.py     What a sentence does: lays down a rule, corrects, asks, advises.
tools.py      What the tools did.
commands.py     Which commands work, fail, or were fixed.
shell.py        Reads a command line.
output.py       Reads what a command printed.
files.py        The names of files and symbols.
rank.py       Orders a session's items by what each adds, and keeps their number bounded.
lasting.py    Weighs whether a sentence is worth telling another session.
subjects.py   Whether two statements are on the same subject.
fit.py        Shares a room among streams of items.

`notes/sections.py` and `memory/brief.py` each select from the items.
"""
