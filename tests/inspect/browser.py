"""A headless Chromium, driven through its debugging pipe. It can reach no network."""

import base64
import json
import os
import subprocess
from pathlib import Path
from typing import Any

OPTIONS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # Its sandbox does not start as root or in most containers.
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-gpu",
]


class Browser:
    def __init__(self, program: str, profile: Path) -> None:
        # Chromium reads commands from descriptor 3 and answers on 4.
        self._process = subprocess.Popen(
            [
                "sh",
                "-c",
                'exec "$@" 3<&0 4>&1 </dev/null >/dev/null',
                "sh",
                program,
                *OPTIONS,
                f"--user-data-dir={profile}",
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._unread = b""
        self._sent = 0
        self._session: dict[str, str] = {}
        self._events: list[Any] = []
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self._call(f"{domain}.enable")

    def close(self) -> None:
        self._process.communicate()  # It leaves when its pipe closes.

    def open(self, page: Path, scheme: str = "light", width: int = 1600, height: int = 900) -> None:
        self._call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self._call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self._events.clear()
        self._call("Page.navigate", url=page.as_uri())
        while not self._seen("Page.loadEventFired"):
            self._events.append(self._receive())
        self._settle()

    def evaluate(self, expression: str) -> Any:
        answer = self._call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        return list(self.evaluate(f"{_elements(selector)}.map(element => element.textContent)"))

    def click(self, selector: str, text: str = "") -> None:
        """With the mouse, on the first element that matches and holds the text."""
        x, y = self.evaluate(f"""(() => {{
            const element = {_elements(selector)}.find(each => each.textContent.includes({json.dumps(text)}));
            element.scrollIntoView({{block: 'nearest', inline: 'start'}});
            const box = element.getBoundingClientRect();
            return [box.x + Math.min(box.width / 2, 100), box.y + box.height / 2];
        }})()""")
        for kind in ("mousePressed", "mouseReleased"):
            self._call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self._settle()

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self._call("Page.captureScreenshot")["data"]))

    def faults(self) -> list[Any]:
        """Since the page was opened: exceptions, complaints, and requests other than for the page itself."""
        return (
            self._seen("Runtime.exceptionThrown")
            + self._seen("Log.entryAdded")
            + self._seen("Network.requestWillBeSent")[1:]
        )

    def _settle(self) -> None:
        self.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def _seen(self, method: str) -> list[Any]:
        return [event for event in self._events if event.get("method") == method]

    def _call(self, method: str, **parameters: Any) -> Any:
        assert self._process.stdin
        self._sent += 1
        command = {"id": self._sent, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != self._sent:
            self._events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _receive(self) -> Any:
        assert self._process.stdout
        while b"\0" not in self._unread:
            more = os.read(self._process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has gone"
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)


def _elements(selector: str) -> str:
    return f"[...document.querySelectorAll({json.dumps(selector)})]"
