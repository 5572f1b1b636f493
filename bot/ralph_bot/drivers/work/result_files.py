"""Writes the checkpoint and the result into the folder that the action uploads, even after a failure or a cancel."""

from pathlib import Path

from ralph_bot.file_sync import write_atomically
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.git.objects import Objects
from ralph_bot.loop.model import result as files
from ralph_bot.loop.model.result import BUNDLE_REF, MAX_BUNDLE_BYTES, Failure, Fault, Result


class ResultFiles:
    """Each document is written atomically and after its bundle, so the folder is usable at every moment."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # The repository that has a result's tree, and the parents of the commit to make from it.
        self.source: tuple[Objects, list[str]] | None = None
        folder.mkdir(parents=True, exist_ok=True)

    def save_checkpoint(self, result: Result) -> None:
        self._write(result, files.CHECKPOINT_FILE, files.CHECKPOINT_BUNDLE_FILE)

    def remove_checkpoint(self) -> None:
        for name in (files.CHECKPOINT_FILE, files.CHECKPOINT_BUNDLE_FILE):
            (self._folder / name).unlink(missing_ok=True)

    def save_result(self, result: Result) -> Result:
        result = self._write(result, files.RESULT_FILE, files.BUNDLE_FILE)
        self.remove_checkpoint()
        return result

    def _write(self, result: Result, document: str, bundle_name: str) -> Result:
        if result.tree:
            assert self.source
            (objects, parents), bundle = self.source, self._folder / bundle_name
            objects.write_bundle(
                bundle, BUNDLE_REF, objects.commit(result.tree, parents, "Change", ACTIONS_BOT), parents
            )
            if bundle.stat().st_size > MAX_BUNDLE_BYTES:
                bundle.unlink()
                message = f"The change is larger than {MAX_BUNDLE_BYTES // 10**6} MB. Leave large files out of it."
                result = result.replace(tree=None, failure=Failure(fault=Fault.TOO_LARGE, message=message))
        write_atomically(self._folder / document, result.model_dump_json().encode())
        return result
