"""Sphinx settings. Build with ``sphinx-build -W doc doc/_build/html``."""

import skrbm

project = "skrbm"
copyright = "the skrbm developers"
version = release = skrbm.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.mathjax",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
default_role = "literal"
# They would turn default="auto" into default=”auto”.
smartquotes = False

# The docstrings give each type in words.
autodoc_typehints = "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "within_subsection_order": "FileNameSortKey",
    "backreferences_dir": "generated/examples",
    "doc_module": ("skrbm",),
    "download_all_examples": False,
    # Otherwise the last expression of a cell, such as a title's Text, is printed.
    "capture_repr": (),
}

html_theme = "pydata_sphinx_theme"
html_title = "skrbm"
html_show_sourcelink = False
html_theme_options = {
    "navigation_with_keys": False,
    # The tables of these pages need the width.
    "secondary_sidebar_items": {"**": ["page-toc"], "performance": [], "results": []},
}
html_sidebars = {"index": []}
