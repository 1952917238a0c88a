"""A model keeps each project's list, and the daemon checks every line.

    sessions -> passages.py -> request.py -> the model -> answer.py -> the stored list

Pure:
    passages.py  The little of a conversation that a model is shown, and who said each part.
    pasted.py    Which parts of a prompt the person did not write.
    request.py   The prompt, and how much of the list and the passages fits in one call.
    answer.py    The answer's form, the checks on each of its lines, and what they change.
    support.py   Whether a text bears out a quotation, a command, a path or a number.

In the daemon:
    learner.py   When a project is read, and each call through to its write. Start here.
    backlog.py   Which of a project's sessions have something new.
"""
