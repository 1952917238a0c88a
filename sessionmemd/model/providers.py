"""From the settings to a provider: which agent, or which SDK and which key.

A vendor's key goes to a `base_url` only if `api_key_env` names it.
"""

import re
from collections.abc import Callable, Mapping

from sessionmemd.agents import find_agent
from sessionmemd.model.api import Api, Question, Reply, RequestNotMade
from sessionmemd.model.headless import Headless
from sessionmemd.settings import ModelSettings, StartError

# Given no key at all, either SDK would look for the user's own and send that.
_NO_KEY = "none"
_KEY = re.compile(r"[!-~]+")


class _Keyless:
    """Conversations must be stored even so, which is why a missing key does not stop the start."""

    def __init__(self, variable: str) -> None:
        self._variable = variable

    async def ask(self, question: Question) -> Reply:
        raise RequestNotMade(
            f"the model has no key: set {self._variable} to one (printable ASCII, no spaces) "
            "in the daemon's environment, and restart it"
        )

    async def aclose(self) -> None:
        pass


def open_api(settings: ModelSettings, environment: Mapping[str, str]) -> Api:
    """An API's SDK is imported now, which takes a second or two. Raises StartError."""
    if agent := find_agent(settings.provider):
        return agent.load("headless", Headless)(agent, settings, environment)
    make_api = _import_api(settings.provider)
    key = _NO_KEY
    if settings.api_key_env or not settings.base_url:
        variable = settings.api_key_env or f"{settings.provider.upper()}_API_KEY"
        key = environment.get(variable, "").strip()
        if not _KEY.fullmatch(key):
            return _Keyless(variable)
    try:
        return make_api(settings, key)
    except Exception as fault:
        # Its message could quote a URL with a password in it.
        raise StartError(
            f"model: the SDK raised {type(fault).__name__} as it was set up; check model.base_url, "
            f"and the daemon's {settings.provider.upper()}_*, SSL_CERT_* and proxy variables"
        ) from None


def _import_api(provider: str) -> Callable[[ModelSettings, str], Api]:
    try:
        if provider == "openai":
            from sessionmemd.model.openai_api import OpenAIApi

            return OpenAIApi
        from sessionmemd.model.anthropic_api import AnthropicApi

        return AnthropicApi
    except ImportError as error:
        raise StartError(
            f"model.provider: {error}; in the checkout, run: pip install '.[{provider}]'"
        ) from None
