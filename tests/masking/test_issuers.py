"""Random keys in their issuers' shapes, with no label beside them."""

import random
import re
import string

import pytest

from sessionmemd.masking import scrub

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "d": string.digits,
    "h": "0123456789abcdef",
    "u": string.ascii_letters + string.digits + "-_",
}
# "{h8}" stands for eight random characters of the alphabet "h".
SHAPES = """
    gldt-{u20} glrt-{u20} glptt-{h40} gloas-{h64} glpat-{u27}.01.{h9} ntn_{d11}{a35}
    glsa_{a32}_{h8} ghs_{d6}_eyJ{u33}.eyJ{u200}.{u86} dckr_pat_{u27} sb_secret_{u31} sbp_{h40}
    lin_api_{a40} pplx-{a48} gsk_{a52} xai-{a80} r8_{a37} dop_v1_{h64} shpat_{h32} vcp_{a56}
    PMAK-{h24}-{h34} figd_{u40} lsv2_pt_{h32}_{h10} nvapi-{u64} pscale_pw_{u43} sntryu_{h64}
    hvs.{u95} tskey-auth-{a12}-{a33} sk-or-v1-{h64} dp.pt.{a43} rubygems_{h48}
"""


@pytest.mark.parametrize("shape", SHAPES.split())
def test_the_whole_key_is_masked(shape):
    chance = random.Random(shape)

    def fill(slot):
        return "".join(chance.choices(ALPHABETS[slot[1]], k=int(slot[2])))

    for _ in range(200):
        key = re.sub(r"\{(\w)(\d+)\}", fill, shape)
        assert scrub(f"try {key}, or {key} now") == "try [masked], or [masked] now"
