"""Python loads this before the program. It leads to the relay what ignores HTTPS_PROXY, as websockets before 15 does.

For a relayed name it trusts the relay's authority alone, so a connection that ends up elsewhere sends nothing.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import socket
import ssl
import sys
from collections.abc import Callable
from typing import Any

HERE = os.path.dirname(__file__)
with open(os.path.join(HERE, "relay.json")) as file:
    RELAY = json.load(file)


def is_relayed(host: str | bytes | None) -> bool:
    name = host.decode("latin-1") if isinstance(host, bytes) else host
    return f".{name}".lower().rstrip(".").endswith(tuple(f".{domain}" for domain in RELAY["domains"]))


def redirected(resolve: Callable[..., Any]) -> Callable[..., Any]:
    def getaddrinfo(host: str | bytes | None, port: str | int | None, *args: Any, **options: Any) -> Any:
        address = ("127.0.0.1", RELAY["port"]) if is_relayed(host) else (host, port)
        return resolve(*address, *args, **options)

    return getaddrinfo


def pinned(wrap: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(context: ssl.SSLContext, *args: Any, **options: Any) -> Any:
        # The server's name is the only text among the arguments, and anyio gives it by position.
        if any(is_relayed(arg) for arg in (*args, *options.values()) if isinstance(arg, (str, bytes))):
            context = ssl.create_default_context(cadata=RELAY["ca"])
            context.load_cert_chain(os.path.join(HERE, "badge.pem"))
        return wrap(context, *args, **options)

    return wrapper


socket.getaddrinfo = redirected(socket.getaddrinfo)
ssl.SSLContext.wrap_socket = pinned(ssl.SSLContext.wrap_socket)
ssl.SSLContext.wrap_bio = pinned(ssl.SSLContext.wrap_bio)

# Python loads only the first module of this name, and the user may have one too.
hidden = importlib.machinery.PathFinder.find_spec(__name__, sys.path[sys.path.index(HERE) + 1 :])
if hidden and hidden.loader:
    sys.modules[__name__] = importlib.util.module_from_spec(hidden)
    hidden.loader.exec_module(sys.modules[__name__])
