"""docs/api.md is made from the docstrings. To write it again: python tests/test_docs.py"""

import inspect
import pkgutil
import re

from mrmend.core.config import PIPELINE

PUBLIC = """correction.check correction.check_scan correction.correct correction.Corrector
correction.Corrector.__call__ correction.transform.Repair
mend.scan.repair_scan mend.scan.load_shipped
mend.pipeline.Mend.repair scans.io.read_scan scans.io.write_volume scans.volume.Volume
artifacts.corrupt artifacts.replay networks.partition networks.merge training.weights.load_network
training.objective.Objective core.errors.MrmendError"""


def reference():
    text = "# Python reference\n\nThis page is made from the docstrings of the public names.\n"
    for name in PUBLIC.split():
        item = pkgutil.resolve_name(f"mrmend.{name}")
        given = [] if name.endswith("Error") else inspect.signature(item).parameters.values()
        call = ", ".join(str(p.replace(annotation=p.empty)) for p in given if p.name != "self")
        call = re.sub(r"=\{.*\}", "=DEFAULTS", call)
        words = re.sub(
            r"(?m)((?:^>>> .*\n?(?:[^>\n].*\n?)*)+)",
            r"```python\n\1```\n",
            f"{inspect.getdoc(item)}\n",
        )
        text += f"\n## `mrmend.{name}`\n\n```python\n{item.__name__}({call})\n```\n\n{words}"
    return text


def test_the_reference_is_current_and_every_link_leads_somewhere():
    assert (PIPELINE / "docs/api.md").read_text() == reference()
    for page in [
        *PIPELINE.glob("*.md"),
        *PIPELINE.glob("docs/*.md"),
        PIPELINE / "config/README.md",
    ]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / path if path else page).read_text(errors="ignore").lower()
            titles = [
                re.sub(r"[^\w -]", "", t).replace(" ", "-")
                for t in re.findall(r"(?m)^#+ (.*)", text)
            ]
            assert anchor in ("", *titles), (page.name, path, anchor)


if __name__ == "__main__":
    (PIPELINE / "docs/api.md").write_text(reference())
