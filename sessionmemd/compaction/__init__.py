"""`compact`: replace the start of a context by its notes, so that the rest is a valid request.

docs/compaction.md has the rules in words. In the order that a compaction uses them:

- `outline`: reads a context into the few facts about each message that the others need.
- `ties`: the model APIs' rules for which messages must stay together.
- `sizes`: each message's tokens, corrected by what the provider reported.
- `carrying`: what outlives the cut because it still binds, or because no notes can cover it.
- `cut`: the choice of the cut, and of the room that the summary gets.
- `plan`: puts those together for one request, or refuses it.
- `compactor`: the operation, which catches the notes up, and commits.
- `entry`: the entry that it writes.

`healing` serves readers: it gives back what an earlier cut parted from the messages that it kept.
"""
