"""Finds the server and the key, as the CLI does."""

import functools
import json
import os
import ssl
import sys
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from ._errors import invalid

DEFAULT_URL = "http://127.0.0.1:8080"


@dataclass(frozen=True)
class Config:
    url: str
    api_key: str = field(repr=False)
    max_retries: int
    reconnect_seconds: int

    @property
    def local(self) -> bool:
        """Whether the server is on this machine, where no proxy could reach it."""
        host = httpx.URL(self.url).host
        return host in ("127.0.0.1", "::1", "localhost") or host.endswith(".localhost")


def find_server(url: str | None, api_key: str | None) -> tuple[str, str]:
    url = (url or "").strip() or os.environ.get("EMBERBOX_URL", "").strip()
    api_key = (api_key or "").strip() or os.environ.get("EMBERBOX_API_KEY", "").strip()
    saved_url, saved_key = ("", "") if url and api_key else _saved()
    url = _clean_url(url or saved_url or DEFAULT_URL)
    # The saved key goes to no server but its own.
    if not api_key and saved_url and _clean_url(saved_url) in (url, url.replace("//localhost:", "//127.0.0.1:")):
        api_key = saved_key
    if not api_key:
        raise invalid(f"no API key for {url}; start the server with make run, which saves one for you, or set EMBERBOX_API_KEY")
    if not (api_key.isascii() and api_key.isprintable()):
        raise invalid("the API key holds a line break or another character that no key has; copy it again")
    return url, api_key


@functools.cache
def trust() -> ssl.SSLContext:
    """httpx's authorities and the system's, which is where the server's local one is installed."""
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context


def _saved() -> tuple[str, str]:
    home = os.path.expanduser("~")
    directories = {"darwin": f"{home}/Library/Application Support", "win32": os.environ.get("APPDATA")}
    path = Path(directories.get(sys.platform) or os.environ.get("XDG_CONFIG_HOME") or f"{home}/.config", "emberbox", "config.json")
    try:
        saved = json.loads(path.read_bytes())
        return saved.get("url", "").strip(), saved.get("api_key", "").strip()
    except FileNotFoundError:
        return "", ""
    except (OSError, ValueError, AttributeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not a config file"
        raise invalid(f"cannot read {path}: {cause}; delete it and restart the server, or set EMBERBOX_URL and EMBERBOX_API_KEY") from None


def _clean_url(text: str) -> str:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or url.fragment:
        # It is not quoted, since it may be the key in the wrong place.
        raise invalid(f"the server's URL must start with http:// or https:// and hold no password or query, as {DEFAULT_URL} does; check EMBERBOX_URL")
    return str(url).rstrip("/")
