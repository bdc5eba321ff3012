"""A project with awkward names and headings."""

project = "Tea"
extensions = [
    "myst_parser",  # "sphinx.ext.intersphinx",
]
exclude_patterns = ["parts", "**/*.tmp.rst"]
html_static_path = ["_static"]
myst_heading_anchors = 2
