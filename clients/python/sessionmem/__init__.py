"""The Python client of sessionmemd. docs/clients.md is its manual."""

from sessionmem._async_client import AsyncClient
from sessionmem._async_session import AsyncSession
from sessionmem._client import Client
from sessionmem._failures import DaemonUnavailable, LeaseLost
from sessionmem._session import Session
from sessionmem.protocol.errors import (
    BadRequest,
    Busy,
    Conflict,
    Exists,
    InternalError,
    InvalidEntry,
    InvalidSession,
    Locked,
    NotFound,
    SessionMemError,
    StorageError,
    TooLarge,
)

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "BadRequest",
    "Busy",
    "Client",
    "Conflict",
    "DaemonUnavailable",
    "Exists",
    "InternalError",
    "InvalidEntry",
    "InvalidSession",
    "LeaseLost",
    "Locked",
    "NotFound",
    "Session",
    "SessionMemError",
    "StorageError",
    "TooLarge",
]
