"""The daemon as a process and a socket. A request goes down the first four in turn.

    listener.py     accepts clients
    channel.py      cuts one client's bytes into requests, and sends replies (splicing.py)
    connection.py   answers them in order
    handlers/       one function for each operation, which is given a call.py

    serve.py        starts and stops it, with claims.py, systemd.py, note_tools.py and logs.py
    daemon.py       puts together the parts that handlers use

waits.py and tidying.py keep its limits. metrics.py and disk_use.py feed `status`.
"""
