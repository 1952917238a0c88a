"""One spelling for a remote, however it is reached."""

import posixpath
import re
from urllib.parse import unquote

_LONGEST = 2048
# Each takes all up to the last `@` for credentials, since a password may hold `/` or `@` unescaped.
_URL = re.compile(r"[A-Za-z][\w+.:-]*://(?:.*@)?(?P<host>\[[^]]*]|[^/:]*)(?::\d*)?(?P<path>/.*)")
_SCP = re.compile(r"(?:.*@)?(?P<host>\[[^]]*]|[^/:\\]{2,}):(?!//)(?P<path>.+)")
# Hosts whose ssh service has a name of its own.
_SSH_HOSTS = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
    "ssh.dev.azure.com": "dev.azure.com",
}


def normal_remote(url: str) -> str | None:
    """Return `host/path`, with no scheme, credentials, port or `.git`, or a folder's own path."""
    url = url.strip()
    if len(url) > _LONGEST or not url.isprintable():
        return None
    if url.startswith(("/", "file:///")):
        folder = unquote(url.removeprefix("file://")) if url.startswith("file:") else url
        return posixpath.normpath(folder).removesuffix("/.git")
    match = _URL.fullmatch(url) or _SCP.fullmatch(url)
    if match is None:
        return None
    host = match["host"].lower().removeprefix("www.")
    host = _SSH_HOSTS.get(host, host)
    # The large hosts ignore case in paths. A query may hold a token.
    path = unquote(re.split("[?#]", match["path"])[0]).lower().strip("/").removesuffix(".git")
    if host == "dev.azure.com":
        path = path.removeprefix("v3/").replace("/_git/", "/")
    return f"{host}/{path}" if host and path else None
