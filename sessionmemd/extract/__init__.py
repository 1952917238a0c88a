"""The built-in extractor: messages in, items out, with no model and no IO.

state.py      `ExtractorState`, which absorbs messages and hands out items. Start here.
dialogue.py   What the user and the agent said.
answers.py      Pairs the user's answers with the agent's questions.
sentences.py    Splits Markdown into sentences that can stand alone.
cues.py         All the words of human languages that any rule looks for.
activity.py   What the tools did.
commands.py     Which commands work, fail, or were fixed.
shell.py        Reads a command line.
output.py       Reads what a command printed.
files.py        The names of files and symbols.
selection.py  Orders items by what each adds, and keeps their number bounded.
sections.py   Sorts items into the sections of the notes.
now.py          Tells where the work stands.
title.py        Says what the conversation was about.
"""
