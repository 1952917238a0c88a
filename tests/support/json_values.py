"""Hypothesis strategies for JSON, leaning to the characters that trip a parser."""

from hypothesis import strategies as st

texts = st.lists(
    st.sampled_from([*'"\\[]{},:u d8\n\x00é\u2028😀', "\ud83d", "\udc00", "ud800"])
).map("".join)
scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | texts
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=8,
)
