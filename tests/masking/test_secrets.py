import pytest

from sessionmemd.masking import scrub

# Put together here, so that no scanner takes this file for a leak.
BODY = "Ab3dEf6hIj9lMn2pQr5tUv8xYz1bCd4fGh7j"
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----"
PREFIXES = "sk- sk-ant-api03- sk-proj- sk_live_ ghp_ github_pat_ glpat- xoxb- AIza hf_ npm_"
NEWER_PREFIXES = "gldt- ntn_ glsa_ dckr_pat_ sb_secret_ tskey-auth- hvs."


@pytest.mark.parametrize(
    "secret",
    [
        *(prefix + BODY for prefix in f"{PREFIXES} {NEWER_PREFIXES}".split()),
        f"ghs_1234567_eyJ{BODY}.eyJ{BODY}.{BODY}",
        f"dapi{BODY.encode().hex()[:8]}9c1e0b7d5a3f8e24d6c0b9a7",
        f"SG.{BODY[:22]}.{BODY}{BODY[:7]}",
        "AKIA" + BODY[:16].upper(),
        f"eyJ{BODY}.eyJ{BODY}.{BODY}",
        f"{PEM}\n{BODY}\n{BODY}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_credential_is_masked_by_its_shape(secret):
    assert scrub(f"İ 用{secret}, then") == "İ 用[masked], then"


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
        'export STRIPE_KEY="{}"',
        "DB_PASS='{}' ./run",
        "PGPASSWORD={} psql",
        "mysql -u root -p{} shop",
        "sshpass -p {} ssh host",
        "sshpass -p '{}' ssh host",
        "redis-cli -h cache -a {} ping",
        "docker login -u me -p {} registry",
        "sqlcmd -S db -P {}",
        "echo {} | sudo -S make install",
        "openssl rsa -passin pass:{} -in a.pem",
        "deploy --token {} --force",
        "deploy --api-key={}",
        "deploy --password {} now",
        "curl -H 'X-Api-Key: {}' host",
        "Authorization: {}",
        "https://host/maps?key={}&q=1",
        "https://host/blob?sv=1&sig={}",
        "Server=db;User Id=sa;Password={};",
        "Server=db;Pwd={};",
        "app:{}@tcp(db:3306)/main",
        "CREATE USER app IDENTIFIED BY '{}';",
        "ALTER ROLE app WITH PASSWORD '{}';",
        "machine host login me password {}",
        "<password>{}</password>",
        "secret:\n  password: {}\n",
        'password: "{}",',
        ':secret => "{}"',
        'token := "{}"',
        'os.environ["API_KEY"] = "{}"',
        '{{\\"client_secret\\": \\"{}\\"}}',
        "Passwort: {}",
        "Das WLAN-Passwort ist {}, bitte merken",
        "The password for the router is {}",
        "密码：{}，请保存",
        "数据库密码是{}。",
        "Пароль: {}",
    ],
)
def test_a_credential_is_masked_by_its_label(around):
    masked = scrub(around.format("hunter2hunter2"))
    assert masked == around.format("[masked]")
    assert scrub(masked) == masked


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Passwort: Sonnenblume", "Passwort: [masked]"),
        ('password = "correct horse battery"', 'password = "[masked]"'),
        ("curl -H 'Cookie: sid=abc; theme=dark' host", "curl -H 'Cookie: [masked]' host"),
        (f"AccountKey={BODY}==;Suffix=x", "AccountKey=[masked];Suffix=x"),
        (f"SECRET_KEY_BASE={BODY}", "SECRET_KEY_BASE=[masked]"),
        (f"https://{BODY}@host/repo.git", "https://[masked]@host/repo.git"),
        (f"token={BODY * 100} sent", "token=[masked] sent"),
        (f"client-key-data: {BODY}==\nuser:", "client-key-data: [masked]\nuser:"),
        (f"line\\nntn_{BODY}.", "line\\n[masked]."),
        ("- name: DB_PASSWORD\n  value: abc", "- name: DB_PASSWORD\n  value: [masked]"),
        ("the password is correct-horse-staple", "the password is [masked]"),
        ("My PIN is 4471.", "My PIN is [masked]."),
    ],
)
def test_the_whole_value_goes_and_nothing_else(text, masked):
    assert scrub(text) == masked


def test_a_colour_code_does_not_hide_a_credential():
    assert scrub(f"ghp_\x1b[1m{BODY}") == "[masked]"


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "unit",
    [
        "token:",
        'key="',
        "key=a.",
        "://a:",
        "eyJ-",
        "mysql ",
        "cookie:a",
        "sk-",
        "echo a|",
        "curl -u ",
    ],
)
def test_text_made_of_near_misses_does_not_hang(unit):
    assert scrub(unit * 20_000 + " end").endswith((" end", "[masked]"))


def test_a_private_key_that_was_cut_short_is_masked_to_the_end():
    assert scrub(f"key:\n{PEM}\n{BODY}") == "key:\n[masked]"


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
        "--- PASS: TestRetry2 (0.01s)",
        "connect(user=user, password=password)",
        "password: string;",
        "The password is wrong.",
        "Password: must have eight characters",
        "PWD=/home/me/work",
        "TOKEN_URL=https://host/token",
        "token_count=12345678",
        "the cache key is `v2-linux`",
        'key: "checkpoint_id"',
        "mysql -u root -p shop",
        "mkdir -p build && ssh -p 2222 host",
        "Authorization: required for every route",
        "re_compile_all_the_patterns and secret_keyForTheSecondUser",
        "deploy to asia-northeast1-b with sk-learn-pipeline-2024",
        "The booking reference is QX7-4471B.",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert scrub(text) == text
