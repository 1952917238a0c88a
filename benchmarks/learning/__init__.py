"""How good is the list that a model keeps? docs/model.md has the method."""
