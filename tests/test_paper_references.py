import pkgutil
import re

from tests.support.processes import ROOT


def test_paper_page_cites_existing_code():
    section = (ROOT / "docs" / "paper.md").read_text().split("\n## ")[1]
    names = re.findall(r"`(\w+\.[\w.]+)`", section)
    assert len(names) > 20
    for name in names:
        pkgutil.resolve_name(name if name.startswith("unshade_") else f"unshade.{name}")
