# The hooks run the sitemend on the PATH, so installing them compiles and downloads nothing.
# See docs/guides/pre-commit.md.
# They always run, as pre-commit names no deleted file, and links may lead to a file of any kind. They run in one
# process, as each reads the whole project and a repair may be in any file.
- id: sitemend
  name: sitemend
  description: Refuses a commit that adds a dead link, or that moves or deletes what a link leads to
  entry: sitemend lint --changed
  language: system
  files: (?i)\.(md|markdown|mdx|rst|html?)$
  always_run: true
  require_serial: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0

- id: sitemend-fix
  name: sitemend --fix
  description: Does the same, after making the repairs that it can prove
  entry: sitemend lint --changed --fix
  language: system
  files: (?i)\.(md|markdown|mdx|rst|html?)$
  always_run: true
  require_serial: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
