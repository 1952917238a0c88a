"""Notes on each conversation, kept in the background.

    messages -> builtin/ -> items -> layout.py -> notes -> checkpoints.py

Pure, from messages to text:
    items.py        An item: a kind, a text, a time and a source.
    builtin/        The built-in extractor, which turns messages into items.
    layout.py       Fits items into Markdown. `template.py` has its frame.
    extractor.py    Both as one step that runs in a thread.
    tokens.py       Counts tokens. `weighing.py` does so for a message, `sizing.py` for a context.

In the daemon:
    worker.py       Decides when to extract (`trigger.py`), and runs the jobs (`jobs.py`).
    status.py       What the worker remembers of a session between extractions.
    builder.py      Reads the next piece of a transcript, and makes a checkpoint of it.
    checkpoints.py  The stored notes, and which are good for which leaf.
    memory_file.py  Their copy in session-memory.md.
    model/          The optional model, which adds items of its own.
"""
