"""Headless Chromium, driven through ChromeDriver's WebDriver protocol."""

import base64
import json
import os
import re
import shutil
import urllib.request

import pytest

# It can then reach nothing but loopback, and does not try to.
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser:
    def __init__(self, cluster):
        if not shutil.which("chromedriver"):
            pytest.skip("needs Chromium and ChromeDriver (Debian's chromium-driver)")
        driver = cluster.start("chromedriver", "--port=0")
        while not (started := re.search(r"successfully on port (\d+)", driver.lines(1)[0])):
            pass
        self.url = f"http://127.0.0.1:{started[1]}/session"
        flags = [*FLAGS, f"--user-data-dir={cluster.folder / 'chromium'}"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        wishes = {"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "WARNING"}}
        self.url += "/" + self.call("", capabilities={"alwaysMatch": wishes})["sessionId"]

    def call(self, path, method="POST", **body):
        data = json.dumps(body).encode() if method == "POST" else None
        with urllib.request.urlopen(urllib.request.Request(self.url + path, data, method=method)) as reply:
            return json.load(reply)["value"]

    def open(self, url):
        self.call("/url", url=url)

    def evaluate(self, expression):
        return self.call("/execute/sync", script=f"return {expression}", args=[])

    def emulate(self, width, height, scheme):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=screen)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.call("/goog/cdp/execute", cmd="Emulation.setEmulatedMedia", params=media)

    def complaints(self):
        """What has come to the console since the last call."""
        return [entry["message"] for entry in self.call("/se/log", type="browser")]

    def screenshot(self):
        return base64.b64decode(self.call("/screenshot", "GET"))

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.call("", "DELETE")
