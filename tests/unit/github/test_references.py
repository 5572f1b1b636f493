"""Which links a text has, and which addresses may be downloaded. Nothing here makes a request."""

import pytest

from ralph_bot.github.attachment_hosts import asset_of, is_attachment
from ralph_bot.github.references import CommitLink, FileLink, IssueLink, OtherLink, Upload, only_issue, references_in
from ralph_bot.github.repo_address import RepoAddress

SITE, ENTERPRISE = "https://github.com", "https://git.example.com"
ADDRESS, URL = RepoAddress("acme/app"), f"{SITE}/acme/app"
GUID = "0a1b2c3d-0000-4111-8222-333344445555"
IMAGE, LOG = f"{SITE}/user-attachments/assets/{GUID}", f"{SITE}/user-attachments/files/17/my%20build.log"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Same as #12, (#13) and **GH-14**. Also _#12_.", [IssueLink("", n) for n in (12, 13, 14)]),
        ("ACME/app#3 and other/repo#4", [IssueLink("", 3), OtherLink(f"{SITE}/other/repo/issues/4", "link")]),
        ("`#1`\n\n```\n#2\n```\n\n    #3\n\n<pre>#4</pre>\n\nC#5, #6px, #0 and page.html#7", []),
        (f"(See {URL}/pull/7/files#r55.)", [IssueLink("", 7, "thread-55")]),
        (f"[#9]({URL}/issues/8#issuecomment-2)\r\n", [IssueLink("", 8, "comment-2")]),
        ("[that][1], [here](#below) and [me](mailto:a@example.com)\n\n[1]: ../issues/5", [IssueLink("", 5)]),
        ("| Issue |\n|---|\n| #2 |", [IssueLink("", 2)]),
        (
            f"1a2b3c4, <{URL}/commit/abcdef1>, not defaced or 1234567",
            [CommitLink("", "1a2b3c4"), CommitLink("", "abcdef1")],
        ),
        (f"{URL}/blob/main/a%20b/__init__.py?plain=1#L9C2-L3", [FileLink("", "main", "a b/__init__.py", (3, 9))]),
        (f"{URL}/blob/v1.2/a.py#L4", [FileLink("", "v1.2", "a.py", (4, 4))]),
        (f"{URL}-fork/issues/1", [OtherLink(f"{URL}-fork/issues/1", "link")]),
        (
            f'<img width="9" src="{IMAGE}" />\n\n[build.log]({LOG})\n{IMAGE}',
            [Upload(IMAGE, "image"), Upload(LOG, "file")],
        ),
        (
            "![](https://example.com/a.png)\n\n<div><![x[ <a href='http://['>",
            [OtherLink("https://example.com/a.png", "image")],
        ),
    ],
)
def test_references(text, expected):
    assert references_in(text, ADDRESS) == expected


def test_a_title_names_an_issue_only_if_it_says_nothing_else():
    titles = ("#12", f"{URL}/issues/12", "acme/app#12", "Fix #12", "other/repo#12", f"{URL}/issues/12#issuecomment-1")
    assert [(link := only_issue(title, ADDRESS)) and link.number for title in titles] == [12, 12, 12, None, None, None]


@pytest.mark.parametrize(
    ("url", "server"),
    [
        (IMAGE, SITE),
        (f"{URL}/assets/5/{GUID}", SITE),
        (f"https://user-images.githubusercontent.com/5/77-{GUID}.png", SITE),
        (f"https://private-user-images.githubusercontent.com/5/77-{GUID}.png?jwt=a.b.c", SITE),
        (f"https://github-production-user-asset-6210df.s3.amazonaws.com/5/77-{GUID}.png?X-Amz-Expires=300", SITE),
        (f"{ENTERPRISE}/storage/user/5/files/{GUID}", ENTERPRISE),
        (f"https://media.git.example.com/user/5/files/{GUID}?token=a", ENTERPRISE),
    ],
)
def test_an_image_has_one_id_at_all_of_its_addresses(url, server):
    assert asset_of(url, server) == GUID


def test_a_file_is_an_attachment_but_cannot_stand_in_for_an_image():
    stored = "https://objects.githubusercontent.com/github-production-repository-file-5c1aeb/1/17?X-Amz-Expires=300"
    for url in (LOG, stored, f"{URL}/files/17/a.txt", f"{SITE}/user-attachments/files/17/1-{GUID}.png"):
        assert is_attachment(url, SITE) and asset_of(url, SITE) is None


@pytest.mark.parametrize(
    "url",
    [
        IMAGE.replace("https", "http"),
        IMAGE.replace("github.com", "github.com.example.com"),
        IMAGE.replace("github.com", "github.com@example.com"),
        IMAGE.replace("github.com", "user:password@github.com"),
        IMAGE.replace("github.com", "example.com\\@github.com"),
        IMAGE.replace("github.com", "github.com:8443"),
        IMAGE.replace("github.com", "git\thub.com"),
        IMAGE.replace("github.com", "["),
        f"{IMAGE}/../../../login",
        f"{SITE}/user-attachments/files/1/..",
        f"{SITE}/user-attachments/files/1/%2e%2e",
        f"{SITE}/user-attachments/files/1/..%2f..%2flogin",
        f"{URL}/raw/main/a.png",
        f"https://raw.githubusercontent.com/5/77-{GUID}.png",
        "https://objects.githubusercontent.com/github-production-release-asset-2e65be/1/2",
        f"https://github-production-user-asset-000000.s3.amazonaws.com/5/77-{GUID}.png",
        f"{ENTERPRISE}/user-attachments/assets/{GUID}",
        "file:///etc/hostname",
    ],
)
def test_nothing_else_is_an_attachment(url):
    assert not is_attachment(url, SITE)


def test_enterprise_server_does_not_download_from_github_com():
    for url in (IMAGE, f"https://user-images.githubusercontent.com/5/77-{GUID}.png"):
        assert not is_attachment(url, ENTERPRISE)
