INHERIT: base.yml
site_name: Tea
docs_dir: manual
validation:
  absolute_links: relative_to_docs
markdown_extensions:
  - toc:
      separator: _
      slugify: !!python/object/apply:pymdownx.slugs.slugify
        kwds:
          case: lower
