def noted(chat):
    """Return the notes once they cover the whole branch."""
    chat.extract()
    waited = chat.wait_for_extraction(120)
    assert waited.outcome == "done", waited
    return chat.notes()
