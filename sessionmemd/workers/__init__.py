"""Worker processes, in which work on conversation text has a bound on time and memory.

A thread cannot be stopped, and one call of a regular expression keeps the GIL from every other
client. So whatever reads text that we did not write runs here, as a pure function. Workers hold no
file of the store: the daemon hands them their input, and it alone writes their results.

    pool.py           in the daemon: `Workers.run`, and the sessions that passed a bound
    bundling.py       short calls that share a trip
    side_by_side.py   how many calls to have under way, for a list of sessions
    nursery.py        the small process that forks workers, and ends them when the daemon ends
    child.py          in a worker: one call after another
    bounds.py         the limits, and the timers that enforce them
"""
