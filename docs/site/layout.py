"""MkDocs hooks that mirror the repository's layout, so that relative links work in both."""

import re
from pathlib import Path

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
FRONT_PAGES = ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")
CONTENT_PATTERNS = (*FRONT_PAGES, "docs/*.md", "docs/images/**/*.png", "examples/*.py")


def on_files(files, config):
    theme_files = [file for file in files if file.src_dir != config.docs_dir or file.is_css()]
    paths = [path.relative_to(ROOT) for pattern in CONTENT_PATTERNS for path in ROOT.glob(pattern)]
    pages = [
        File(str(path), str(ROOT), config.site_dir, config.use_directory_urls) for path in paths
    ]
    return Files([*theme_files, *pages])


def on_page_markdown(markdown, **_):
    """Convert the two-space list nesting of GitHub to the four spaces of Python-Markdown."""
    return re.sub(r"(?m)^  - ", "    - ", markdown)
