"""Full-text search: SQLite's FTS5 finds the pieces that have a word, and the ranking is our own.

The index
indexer.py     keeps it in step with the transcripts; start here
index.py       its shards, and which session is in which; each has one of locks.py
shard.py       one SQLite database, and all the SQL
round.py       what one round of the indexer adds to a shard
batches.py     sessions' next entries as rows, made in a worker process
coverage.py    what of a transcript can be found, cut into pieces (piece.py)
deeds.py       the files that an entry changed, and the commits that it made
terms.py       the terms of a text; queries are folded by the same rules
leftovers.py   removes the files of earlier releases

Searching
finder.py      the steps of one search; start here
blame.py       the steps of one `blame`
consulting.py  how both wait for the index
memories.py    which of the stored memories fit a query
query.py       the words of a query, with stemming.py and spelling.py
matching.py    which pieces have those words
ranking.py     from those to hits: scoring.py, selection.py, conclusions.py and answers.py
reading.py     the pieces and texts that one search reads
snippet.py     where a text has the words; showing.py masks it first, with maskers.py
"""
