"""Every link between the pages of the manual leads somewhere, and every page can be reached."""

import re

from support import ROOT

README = ROOT / "README.md"


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_links_lead_somewhere_and_reach_every_page():
    pages, broken = [README], []
    for page in pages:
        for target, anchor in links(page):
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {target.name}#{anchor}")
            elif target.suffix == ".md" and target not in pages:
                pages.append(target)
    assert not broken
    assert set(pages) == {README, *(ROOT / "docs").rglob("*.md")}
