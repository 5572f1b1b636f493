"""Downloads from the fake GitHub, and their limits."""

import pytest
from flask import redirect

from ralph_bot.attempt.attachments import download_attachments
from ralph_bot.fake_github import issues
from ralph_bot.fake_github.models import Token
from ralph_bot.github.client import Client
from ralph_bot.github.references import reference_to
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.loop.model.links import (
    MAX_ATTACHMENT_BYTES,
    Attachment,
    LinkedMaterial,
    Omission,
    QuotedMaterial,
    Unread,
)
from tests.rig.fake_downloads import upload
from tests.rig.github import PNG

pytestmark = pytest.mark.slow


@pytest.fixture
def repo(site):
    repo = site.create_repo("acme/app")
    repo.settings.private = False
    return repo


@pytest.fixture
def fetch(site, repo, tmp_path):
    """Return, for each address, the name and content of its file, or the reason why there is none."""

    def fetch(*urls, body=None):
        issue = issues.new_issue(repo, Token("alice"), "A bug", body or " ".join(f"![]({url})" for url in urls))
        client = Client(RepoAddress.at(repo.name, site.api_url), site.issue_token(Token("alice")))
        wanted = [
            Attachment(kind=reference_to(url, client.address).kind, url=url, holder=f"N_{issue.id}") for url in urls
        ]
        downloads = download_attachments(client, wanted, tmp_path)
        found = {url: (path.name, path.read_bytes()) for url, path in downloads.files.items()}
        found |= {each.url: each.reason for each in downloads.failed}
        return [found[url] for url in urls]

    return fetch


def test_a_public_repositorys_files_need_no_api_request_and_get_no_login(site, repo, fetch, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login alice password made-up\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    log = "\x1b[31mErreur\x1b[0m: caf\u00e9\u200b\U000e0041\r\n"
    uploads = [(PNG, ""), (log.encode("utf-16"), "build.LOG"), (log.encode("utf-8-sig"), "AGENTS.md")]

    found = fetch(*(upload(repo, *each) for each in uploads))

    text = "Erreur: caf\u00e9\n".encode()
    assert found == [("attachment-1.png", PNG), ("attachment-2.txt", text), ("attachment-3.txt", text)]
    assert not any(exchange.is_api or exchange.token for exchange in site.traffic)


def test_size_and_type_are_limited(site, repo, fetch):
    uploads = [
        (PNG + bytes(MAX_ATTACHMENT_BYTES), ""),
        (b"<svg/>", ""),
        (b"PK\3\4", "a.zip"),
        (b"\x7fELF\2\1" + bytes(99), "a.log"),
    ]

    found = fetch(*(upload(repo, *each) for each in uploads))

    assert found == [Omission.TOO_LARGE, *[Omission.FILE_TYPE] * 3]


def test_a_private_repository_gives_its_images_for_one_request_and_keeps_its_logs(site, repo, fetch):
    repo.settings.private = True
    first, second, removed = (upload(repo, PNG + bytes([n])) for n in range(3))
    log = upload(repo, b"Error", "a.log")

    found = fetch(first, second, removed, log, body=f"![]({second}) ![]({first}) [a.log]({log})")

    assert found == [
        ("attachment-1.png", PNG + b"\0"),
        ("attachment-2.png", PNG + b"\1"),
        *[Omission.NEEDS_BROWSER] * 2,
    ]
    assert [exchange.path for exchange in site.traffic if exchange.token] == ["/api/graphql"]


@pytest.mark.parametrize(
    ("target", "reason", "requests"),
    [
        ("/elsewhere.png", Omission.OTHER_HOST, 1),
        ("/login", Omission.NEEDS_BROWSER, 1),
        ("a.log", Omission.DOWNLOAD_FAILED, 4),
    ],
)
def test_a_redirect_is_followed_only_to_an_attachment_and_not_for_ever(site, repo, fetch, target, reason, requests):
    url = upload(repo, b"Error", "a.log")
    site.before.append(lambda exchange: redirect(target))

    assert fetch(url) == [reason]
    assert [site.url + exchange.path for exchange in site.traffic] == [url] * requests


def test_the_count_is_limited_and_a_result_cannot_add_to_the_list():
    linked = LinkedMaterial(
        conversation=QuotedMaterial(attachments=[Attachment(kind="image", url=f"u{n}", holder="") for n in range(11)])
    )

    linked.record_downloads([Unread(kind="link", url=url, reason=Omission.TOO_LARGE) for url in ("u0", "forged")], True)

    assert len(linked.attachments) == 10
    assert [(each.kind, each.url, each.reason) for each in linked.unread()] == [
        ("image", "u0", Omission.TOO_LARGE),
        ("image", "u10", Omission.TOO_MANY_FILES),
    ]
