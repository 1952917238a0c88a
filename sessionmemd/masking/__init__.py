"""What must reach no model and no screen: secrets, their echoes, and private text.

    filters    the `Masker`, and the two weaker filters that a reader may ask for
    secrets    finds credentials, by their shape, their place or their label
    issuers    the shapes of issuers' keys, from a rule set that `update_issuers` converts
    echoes     which secrets are masked also where they stand alone
    private    finds the text in `<private>` tags

Stored messages are masked where they are read (`transcript/conversation.py`), with the masker of
their conversation (`View.masker`). `scrub` is for text that belongs to no conversation.
"""

from sessionmemd.masking.echoes import FOR_INDEX
from sessionmemd.masking.filters import (
    EXACT,
    MASK,
    SECRET_FIELD,
    WITHOUT_PRIVATE,
    Filter,
    Masker,
    scrub,
    visible,
)
from sessionmemd.masking.secrets import find_secrets

__all__ = [
    "EXACT",
    "FOR_INDEX",
    "MASK",
    "SECRET_FIELD",
    "WITHOUT_PRIVATE",
    "Filter",
    "Masker",
    "find_secrets",
    "scrub",
    "visible",
]
