"""Project memory: what a new conversation should know of all the earlier ones.

    a session's items -> takeaways.py -> listing.py -> brief.py
                            stored.py ----^

Pure:
    takeaways.py    The few items of one session that matter after it has ended, as `quote.py`.
    ending.py         Of those, where its work stopped.
    listing.py      A project's whole list, from what is stored and its sessions' takeaways.
    quotations.py     Which quotations are likely to matter, and what was said after each.
    habits.py         What comes up in session after session.
    stored.py       The stored part of the list: pins, a model's lines, and verdicts.
    brief.py        Chooses from the list. `page.py` fits that into Markdown.
    recipes.py        Its commands.
    changes.py      What an open conversation has yet to hear.

In the daemon:
    briefing.py     Answers `brief` and `memories` in time. Start here.
    collector.py    Makes each session's takeaways in the background, and saves them.
    lists.py        Reads and writes the stored lists.
    corrections.py  `remember` and `forget`.

`learning/` has a model keep the list.

Forgotten entries are listed in `sessions/forgotten.py`, since notes and search need them too.
"""
