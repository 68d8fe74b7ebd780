"""Planted profiles, a running `sonde serve`, and what its page shows."""

import contextlib
import http.client
import json
import subprocess
import urllib.parse
from pathlib import Path

from support import SONDE, Recording, sonde, started

HOSTILE = "</script><img src=x onerror=document.title='taken'><!--&amp"
FLAME = ".flame canvas"
ROW_PX, NAMES_PX = 19, 210


def imported(name, stacks, *flags):
    """A recording of these values by folded stack."""
    text = "".join(f"{stack} {value}\n" for stack, value in stacks.items())
    sonde("import", "-", "-o", name, *flags, input=text)
    return Recording(Path(name).resolve())


def page_of(recording):
    path = recording.path.with_suffix(".html")
    sonde("report", recording, "-o", path)
    return path


def data_of(page):
    return json.loads(page.read_text().split('id="data">')[1].split("</script>")[0])


class Served:
    def __init__(self, url):
        self.url = url
        parts = urllib.parse.urlsplit(url)
        self.host, self.port, self.token = parts.hostname, parts.port, parts.query.split("=")[1]

    def request(self, path, method="GET", **headers):
        """The status and the body."""
        with contextlib.closing(http.client.HTTPConnection(self.host, self.port)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def get(self, route, status=200, **parameters):
        answer = self.request(f"/api/v1/{route}?{urllib.parse.urlencode(parameters)}",
                              Authorization=f"Bearer {self.token}")
        assert answer[0] == status, answer
        return json.loads(answer[1])


@contextlib.contextmanager
def serving(recording, *flags):
    with started(SONDE, "serve", recording, "--listen", 0, *flags, stdout=subprocess.PIPE,
                 stderr=subprocess.DEVNULL, text=True) as server:
        yield Served(server.stdout.readline().strip())


def folded_of(profile):
    """The weights of an API's profile, by folded stack."""
    paths = [""]
    nodes, names = profile["nodes"], profile["functions"]["name"]
    for position in range(1, len(nodes["function"])):
        caller = paths[position - nodes["parent_distance"][position]]
        paths.append(f"{caller};{names[nodes['function'][position]]}".lstrip(";"))
    stacks = {}
    for node, weight in zip(profile["weights"]["node"], profile["weights"]["weight"]):
        stacks[paths[node]] = stacks.get(paths[node], 0) + weight
    return stacks


def expect_frame(browser, *words):
    browser.wait_for(f"{json.dumps(words)}.every((word) => "
                     "document.querySelector('#frame').innerText.includes(word))")


def point_at(browser, selector, share, y_px, left_px=0):
    box = browser.box(selector)
    return box["x"] + left_px + share * (box["width"] - left_px), box["y"] + y_px


def shown_total(browser):
    return float(browser.evaluate(f"document.querySelector('{FLAME}').dataset.total"))
