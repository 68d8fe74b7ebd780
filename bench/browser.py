"""Drives headless Chromium over its DevTools pipe, for the viewer's tests and benchmark."""

import base64
import contextlib
import fcntl
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

PATIENCE_S = 30
FLAGS = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--remote-debugging-pipe",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Browser:
    """One page. `problems` has its exceptions and errors, and `requests` what it fetched."""

    def __init__(self, commands: IO[bytes], replies: int) -> None:
        self.commands, self.replies = commands, replies
        self.unread = b""
        self.last_id = 0
        self.session: dict[str, str] = {}
        self.problems: list[str] = []
        self.requests: list[str] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=1280, height=800,
                  deviceScaleFactor=1, mobile=False)

    def call(self, method: str, **parameters: Any) -> Any:
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": parameters, **self.session}
        self.commands.write(json.dumps(message).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                block = os.read(self.replies, 1 << 20)
                assert block, "Chromium has ended"
                self.unread += block
            text, self.unread = self.unread.split(b"\0", 1)
            reply = json.loads(text)
            if reply.get("id") == self.last_id:
                assert "result" in reply, reply
                return reply["result"]
            is_error = reply.get("params", {}).get("entry", {}).get("level") == "error"
            if is_error or reply.get("method") == "Runtime.exceptionThrown":
                self.problems.append(json.dumps(reply["params"])[:1500])
            elif reply.get("method") == "Network.requestWillBeSent":
                self.requests.append(reply["params"]["request"]["url"][:200])

    def evaluate(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, awaitPromise=True,
                          returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def wait_for(self, expression: str) -> Any:
        deadline = time.monotonic() + PATIENCE_S
        while not (value := self.evaluate(expression)):
            assert time.monotonic() < deadline and not self.problems, (expression, self.problems)
            time.sleep(0.01)
        return value

    def wait_for_view(self, view: str) -> None:
        self.wait_for(f"document.querySelector('main[data-ready={view}]') !== null")

    def open(self, url: str, view: str, state: str = "") -> None:
        self.call("Page.navigate", url="about:blank")
        self.wait_for("location.href === 'about:blank'")
        self.call("Page.navigate", url=f"{url}#view={view}&{state}")
        self.wait_for_view(view)

    def text(self, selector: str) -> str:
        return str(self.evaluate(f"document.querySelector({json.dumps(selector)}).innerText"))

    def box(self, selector: str) -> dict[str, float]:
        element = f"document.querySelector({json.dumps(selector)})"
        return dict(self.evaluate(f"{element}.getBoundingClientRect().toJSON()"))

    def press(self, *keys: str) -> None:
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key,
                      text=key if len(key) == 1 else "")

    def drag(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        """From a point to itself, it is a click."""
        for kind, (x, y) in (("Moved", start), ("Pressed", start), ("Moved", end),
                             ("Released", end)):
            self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, button="left",
                      clickCount=1)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@contextlib.contextmanager
def open_browser() -> Iterator[Browser]:
    (their_commands, commands), (replies, their_replies) = os.pipe(), os.pipe()

    def place_pipes() -> None:
        copies = [fcntl.fcntl(fd, fcntl.F_DUPFD, 5) for fd in (their_commands, their_replies)]
        for number, copy in enumerate(copies, 3):
            os.dup2(copy, number)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        with subprocess.Popen(["chromium", *FLAGS, *sandbox, f"--user-data-dir={profile}"],
                              preexec_fn=place_pipes, close_fds=False, stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL), open(commands, "wb", 0) as stream:
            os.close(their_commands)
            os.close(their_replies)
            yield Browser(stream, replies)  # it ends when its pipe closes
    os.close(replies)
