"""What an output folder remembers of all its runs: a report and pictures for each input."""

import os
from collections.abc import Iterator
from pathlib import Path

from mrmend.core.cache import Cache
from mrmend.core.files import Record, read_json, write_bytes, write_json
from mrmend.core.hashing import digest
from mrmend.correction.result import Result
from mrmend.correction.review import VIEWS

FOLDER = ".review"


class Ledger:
    """An entry has its result's `name` in the folder, the `source` of its scan, and its `report`.

    Paths are relative to the folder, so that it may move with its input.
    """

    def __init__(self, output: Path) -> None:
        self.output, self.folder = output, output / FOLDER
        self.cache = Cache(self.folder / "cache")

    def source_name(self, source: Path) -> str:
        """An input folder, as entries name it."""
        return os.path.relpath(source.resolve(), self.output.resolve())

    def put(self, result: Path, source: str, report: Record) -> None:
        """Enter the latest report for the result at this path."""
        name = result.relative_to(self.output).as_posix()
        kept = {key: value for key, value in report.items() if key != "path"}
        write_json(self._file(result, "json"), {"name": name, "source": source, "report": kept})

    def drop(self, result: Path) -> None:
        self._file(result, "json").unlink(missing_ok=True)
        self.put_pictures(result, {})

    def entries(self) -> Iterator[tuple[Path, str, Record]]:
        """Each result's path, its source, and its report."""
        for file in sorted(self.folder.glob("scans/[!.]*.json")):
            entry = read_json(file)
            if (path := self.output / entry["name"]).is_relative_to(self.output):
                yield path, entry["source"], entry["report"]

    def pictures(self, result: Path) -> dict[str, Path]:
        """The JPEGs that are kept of the result."""
        return {v: file for v in VIEWS if (file := self._file(result, f"{v}.jpg")).exists()}

    def put_pictures(self, result: Path, pictures: dict[str, bytes]) -> None:
        """Keep these, and no earlier ones."""
        for file in self.pictures(result).values():
            file.unlink(missing_ok=True)
        for view, content in pictures.items():
            write_bytes(self._file(result, f"{view}.jpg"), content)

    def adopt_results(self, source: str) -> None:
        """Enter what the sidecars say, if there is no ledger. 0.3.0 kept pictures, with faces."""
        if (self.folder / "scans").exists():
            return
        for picture in self.folder.glob(f"{'[0-9a-f]' * 16}.jpg"):
            picture.unlink(missing_ok=True)
        for folder, inner, names in os.walk(self.output):
            inner[:] = [name for name in inner if not os.path.isdir(f"{folder}/{name}/{FOLDER}")]  # noqa: PTH112
            for path in (Path(folder, n) for n in names if n.lower().endswith((".nii", ".nii.gz"))):
                report = Result(path, self.cache).report
                if report and not Path(report["scan"]).is_absolute():
                    self.put(path, source, report)

    def _file(self, result: Path, kind: str) -> Path:
        name = digest(result.relative_to(self.output).as_posix(), length=16)
        return self.folder / "scans" / f"{name}.{kind}"
