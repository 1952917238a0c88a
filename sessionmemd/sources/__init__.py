"""Where agents keep their sessions, and in what. All of it only reads.

history    what an agent's folder says of that: its folders, its kinds of file, its neighbours
finding    the sessions in those folders, or in the ones that the user names
database   opening an agent's live SQLite database, with only the conversation's tables in reach
"""
