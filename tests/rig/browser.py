"""Plays a person at the page that creates the App, with no browser: it reads forms and links, and follows them."""

import re
from html.parser import HTMLParser
from urllib.parse import urljoin

import requests


class LoopView(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.url, self.status, self.text = response.url, response.status_code, response.text
        # As (address, fields).
        self.forms, self.links = [], []
        self.feed(self.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.forms.append((urljoin(self.url, given.get("action", "")), {}))
        elif tag == "input":
            self.forms[-1][1][given["name"]] = given["value"]
        elif tag == "a":
            self.links.append(given["href"])

    def submit(self, form=0, **options):
        assert self.forms, self.text
        return LoopView(requests.post(*self.forms[form], **options))


def run_task(url):
    return LoopView(requests.get(url))


def click_through(url):
    """Creates the App and installs it on the repository that the page names."""
    created = run_task(url).submit().submit()
    installing = run_task(created.links[0])
    installing.forms[0][1]["repository"] = re.search(r"pick\s+<strong>(.+?)<", created.text)[1]
    installing.submit()
