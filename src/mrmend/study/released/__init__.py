"""What a study of 0.1.0 to 0.3.0 did not record about itself: its defaults, and where it lay."""

from pathlib import Path

from mrmend.core.files import Record, read_json
from mrmend.study.cohort import work_folder
from mrmend.study.settings import BUILT_IN_COHORTS, merge


def cohort(data: str, settings: Record) -> Record:
    """The entry that `mrmend.study.remembered` would have made for it."""
    frozen = read_json(Path(__file__).with_name("defaults.json"))
    defaults = merge(frozen["config"], frozen["demo"] if data == "demo" else {})
    defaults["sheet_split"] = not settings.get("sample_sheet")
    trained = {store.name.partition("-")[0] for store in Path("work").glob("*/models/*")}
    first_nine = [model for model in defaults["models"] if model != "mend"]
    if trained >= set(first_nine) and "mend" not in trained:
        defaults["models"] = first_nine  # 0.1.0 had no Mend.
    return {"work": None if data in BUILT_IN_COHORTS else work_folder(data), "defaults": defaults}


def find_moved(path: str) -> str:
    """If it is gone, the longest end of it that exists in the study's folder, or beside that."""
    parts, here = Path(path).parts, Path.cwd()
    ends = (Path(*parts[start:]) for start in range(1, len(parts)))
    places = [Path(path), *(base / end for end in ends for base in (here, here.parent))]
    return str(next((place for place in places if place.exists()), path))
