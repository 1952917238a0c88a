import pytest

from sessionmemd.notes.masking import mask

# Put together here, so that no scanner takes this file for a leak.
BODY = "Ab3dEf6hIj9lMn2pQr5tUv8xYz1bCd4fGh7j"
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----"
PREFIXES = "sk- sk-ant-api03- sk-proj- sk_live_ ghp_ github_pat_ glpat- xoxb- AIza hf_ npm_"


@pytest.mark.parametrize(
    "secret",
    [
        *(prefix + BODY for prefix in PREFIXES.split()),
        "AKIA" + BODY[:16].upper(),
        f"eyJ{BODY}.eyJ{BODY}.{BODY}",
        f"{PEM}\n{BODY}\n{BODY}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_credential_is_masked_by_its_shape(secret):
    assert mask(f"İ 用{secret}, then") == "İ 用[masked], then"


@pytest.mark.parametrize(
    "around",
    [
        "postgres://app:{}@db/main",
        "export DB_PASSWORD={} && make",
        "aws_secret_access_key = {}",
        '{{"apiKey": "{}"}}',
        "the password is {}.",
        "**Password:** `{}`",
        "curl -H 'Authorization: Basic {}' host",
        "curl -s -u admin:{} host",
        "https://host/path?access_token={}&page=2",
    ],
)
def test_a_credential_is_masked_by_its_label(around):
    masked = mask(around.format("hunter2hunter2"))
    assert masked == around.format("[masked]")
    assert mask(masked) == masked


def test_a_private_key_that_was_cut_short_is_masked_to_the_end():
    assert mask(f"key:\n{PEM}\n{BODY}") == "key:\n[masked]"


@pytest.mark.parametrize(
    "text",
    [
        "token = next_token(stream)",
        "password: str = read_password()",
        "max_tokens = 12000000",
        "export API_KEY=$API_KEY",
        "the task-runner-configuration-2024 folder",
        "commit 83378aa5be27d409f3c01aa07fd89a40a3755e2",
        "http://localhost:8080/@scope/name",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text
