#!/usr/bin/env python3
"""Fails if a relative link in README.md or docs/ names a missing file or heading."""

import re
import sys
from collections import Counter
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def read_prose(page: Path) -> str:
    """Returns the text of `page` without its fenced code blocks."""
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text(encoding="utf-8"))


@cache
def find_anchors(page: Path) -> set[str]:
    """Returns the anchors that GitHub gives the headings of `page`."""
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"\]\([^)]*\)", "", read_prose(page)))
    counts = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings)
    return {
        f"{anchor}-{index}" if index else anchor
        for anchor, count in counts.items()
        for index in range(count)
    }


def main() -> int:
    error_count = 0
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", read_prose(page)):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in find_anchors(target)):
                print(f"{page.relative_to(ROOT)}: broken link '{link}'")
                error_count += 1
    return int(error_count > 0)


if __name__ == "__main__":
    sys.exit(main())
