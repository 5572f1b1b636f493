"""Makes a commit of a result's before and after pictures, none of which is trusted."""

from zipfile import ZipFile

from ralph_bot.attempt.preview import png
from ralph_bot.git.objects import Objects
from ralph_bot.loop.model.result import PICTURES_FOLDER, Pictures


def commit_pictures(objects: Objects, archive: ZipFile, claimed: Pictures) -> Pictures:
    """A page is left out, with the reason, unless both of its pictures are acceptable."""
    pages, files, not_checked = [], [], list(claimed.not_checked)
    for page, pair in claimed.pairs:
        read = [_read(archive, f"{PICTURES_FOLDER}/{name}") for name in pair]
        if refusal := next(filter(None, map(png.why_refused, read)), ""):
            not_checked.append(f"A picture of {page} is refused, because it {refusal}.")
        else:
            pages.append(page)
            files += read
    pictures = Pictures(pages=pages, same=claimed.same, not_checked=not_checked)
    entries = [(name, "100644", data) for (_, _, name), data in zip(pictures.files, files, strict=True)]
    return pictures.replace(commit=objects.commit_edits(None, entries, [], "Pictures\n", None)) if pages else pictures


def _read(archive: ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        return b""
    with archive.open(name) as file:
        return file.read(png.MAX_BYTES + 1)
