"""Where agents keep their sessions, and in what. None of it writes an agent's files.

history     what an agent's folder says of that: its folders, its kinds of file, its neighbours
finding     the sessions in those folders, or in the ones that the user names
database    opening an agent's live SQLite database, with only the conversation's tables in reach
guest_list  the sessions that one agent, a host, has run in others for anyone who writes to it
hosts       telling such a session by its traces
"""
