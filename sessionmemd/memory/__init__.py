"""Project memory: what a new conversation should know of all the earlier ones.

    a session's items -> takeaways.py -> brief.py <- pins.py

Pure:
    takeaways.py   The few items of one session that matter after it has ended, as quotes.
    ending.py      Of those, where its work stopped.
    highlights.py  Of those, what it came to.
    wording.py     Whether a sentence is a lasting rule, a fact, a choice or a cause.
    stance.py      Whether a later sentence repeats or reverses an earlier one.
    brief.py       Chooses among the takeaways of many sessions. `page.py` fits them into Markdown.

In the daemon:
    briefing.py    Answers `brief` in time, from the catalog and the two below.
    collector.py   Makes each session's takeaways in the background, and saves them.
    pins.py        The texts that were pinned with `remember`.

`learning/` has a model keep the list.

Forgotten entries are listed in `sessions/forgotten.py`, since notes and search need them too.
"""
