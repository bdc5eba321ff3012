site_name: Tea
site_url: https://example.org/tea/
theme:
  name: material
  custom_dir: overrides
exclude_docs: |
  /private/
  *.tmp.md
plugins:
  - blog
  - redirects:
      redirect_maps:
        old/name.md: guide/headings.md
markdown_extensions:
  - attr_list
  - admonition
  - footnotes
  - pymdownx.snippets:
      base_path: [parts]
  - pymdownx.emoji:
      emoji_index: !!python/name:material.extensions.emoji.twemoji
      emoji_generator: !!python/name:material.extensions.emoji.to_svg
