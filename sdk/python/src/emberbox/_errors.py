import json
import re

from . import wire


class SandboxError(Exception):
    """Any failure. `code` is stable: the server's, or `invalid_argument`, `connection_failed`, `bad_response` or `outcome_unknown`."""

    __module__ = "emberbox"

    def __init__(
        self, code: str, message: str, *, status: int | None = None, errno: str | None = None, retry_after: int | None = None, run: wire.Run | None = None
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.status = status
        self.errno = errno
        self.retry_after = retry_after
        self.run = run

    def __str__(self) -> str:
        # A message may quote a guest, and a traceback goes to a terminal.
        return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], f"{self.code}: {self.message}")


def invalid(message: str) -> SandboxError:
    return SandboxError("invalid_argument", message)


def broken(cause: str, *, harmless: bool, status: int | None = None) -> SandboxError:
    """The error for a call that got no answer from the server."""
    if harmless:
        return SandboxError("connection_failed", f"{cause}; check that the server runs, and that EMBERBOX_URL is its address", status=status)
    return SandboxError("outcome_unknown", f"{cause}; the call may have taken effect, so look before you repeat it", status=status)


def foreign(what: str, status: int) -> SandboxError:
    """The error for an answer that some other server gave."""
    return SandboxError("bad_response", f"the answer, HTTP {status}, is not {what}; check EMBERBOX_URL, and whether it needs https://", status=status)


def refusal(status: int, body: bytes, *, reading: bool, retry_after: str = "") -> SandboxError:
    """The error that an answer tells of."""
    try:
        failure = json.loads(body)["error"]
        code, message = failure["code"], failure["message"]
    except (ValueError, LookupError, TypeError):
        if status == 401:
            return SandboxError("unauthorized", "the key or the sandbox's access token was refused", status=status)
        if status == 416:
            return SandboxError("bad_request", "the range lies outside the file", status=status)
        if status < 500:
            return foreign("Emberbox's", status)
        # A proxy's 5xx does not say whether it passed the call on.
        return broken(f"a proxy answered {status} in the server's place", harmless=reading, status=status)
    if code == "sandbox_interrupted" and not reading:
        code = "outcome_unknown"
    return SandboxError(code, message, status=status, errno=failure.get("errno"), retry_after=int(retry_after) if retry_after.isdecimal() else None)


def build_failure(text: str) -> SandboxError:
    """The error for a failed build or start, whose text may be `<code>: <detail>`."""
    if coded := re.fullmatch(r"([a-z]+(?:_[a-z]+)+|cancelled): (.*)", text, re.DOTALL):
        return SandboxError(coded[1], coded[2])
    return SandboxError("build_failed", text)
