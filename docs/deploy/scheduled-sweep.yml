# .github/workflows/sitemend.yml: one cycle a night, with no server of your own.
#
# The ledger lives on a branch of its own, as an export. A cache would not do: it can be evicted, undo records and all.
# Undo records hold whole posts, so use a private repository. An export does not say what [notify] has already told, so
# leave that out here, or expect the open bugs in every digest.
name: sitemend
on:
  schedule: [{ cron: "17 5 * * *" }]
  workflow_dispatch:
permissions:
  contents: write
# Two runs must never start from the same ledger.
concurrency: sitemend
jobs:
  cycle:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      # OWNER/sitemend is a repository with a release of sitemend: see docs/internals/releasing.md.
      - uses: OWNER/sitemend@v0.1.0
        with: { command: install }

      - name: Restore the ledger
        id: restore
        run: |
          known=$(git ls-remote origin refs/heads/sitemend-ledger)
          if [ -n "$known" ]; then
            git fetch --depth 1 origin sitemend-ledger:sitemend-ledger
            git show sitemend-ledger:ledger.jsonl > "$RUNNER_TEMP/ledger.jsonl"
            sitemend import "$RUNNER_TEMP/ledger.jsonl"
          fi

      # Exit 1 only means that bugs are open.
      - name: Sweep and heal
        run: sitemend daemon sitemend.toml --once || [ $? = 1 ]
        env:
          WP_APP_PASSWORD: ${{ secrets.WP_APP_PASSWORD }}

      - name: Keep the ledger
        if: always() && steps.restore.outcome == 'success'
        run: |
          sitemend export --output "$RUNNER_TEMP/ledger.jsonl"
          tree=$(printf '100644 blob %s\tledger.jsonl\n' "$(git hash-object -w "$RUNNER_TEMP/ledger.jsonl")" | git mktree)
          parent=$(git rev-parse --quiet --verify refs/heads/sitemend-ledger || true)
          commit=$(git -c user.name=sitemend -c user.email=sitemend@localhost \
            commit-tree "$tree" ${parent:+-p "$parent"} -m "Keep the ledger")
          git push origin "$commit:refs/heads/sitemend-ledger"
