"""`resume`: a stored session as a file that an agent goes on from.

    files       finding the agent's file, or writing it; start here
    handover    the text with which another agent takes a conversation over

Each agent's `resume.py` says where its files go and how one is opened, and its format which records
a restored file has.
"""
