site_name: conic-heads
strict: true
use_directory_urls: false  # So that site/index.html also opens as a file.

theme:
  name: material
  font: false  # The default fonts come from the network.
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
extra_css: [_site/style.css]
exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks:
  - docs/_site/api.py
  - docs/_site/commands.py
  - docs/_site/measurements.py
  - docs/_site/notebooks.py
  - docs/_site/plain_markdown.py

markdown_extensions:
  - md_in_html
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            extensions: [docs/_site/docstrings.py]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false

nav:
  - Contents: index.md
  - concepts.md
  - Count heads:
      - counting.md
      - processes.md
      - data.md
  - Check by training:
      - training.md
      - verdict.md
      - notebooks/from_tokens.md
  - Look inside a model:
      - units.md
      - analysis.md
      - models.md
  - Use the symbols:
      - symbols.md
      - notebooks/phase_diagram.md
      - theory.md
  - Reference:
      - api/commands.md
      - api/spectral.md
      - api/conic.md
      - api/empirical.md
      - api/empirical.measure.md
      - api/measurements.md
      - benchmarks.md
      - architecture.md
