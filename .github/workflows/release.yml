# A tag such as v0.1.0 builds the binaries and drafts a release with them. A run by hand only builds.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Ubuntu on offer, since a binary needs a glibc as new as its builder's.
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --no-self-update --target "$TARGET"

      # As users install it. A repository of its own, since cargo cannot fetch from a shallow checkout.
      - name: Build
        working-directory: ${{ runner.temp }}
        run: |
          git init --quiet --initial-branch main repository
          git -C "$GITHUB_WORKSPACE" archive HEAD | tar -xf - -C repository
          git -C repository add --all --force
          git -C repository -c user.name=release -c user.email=release@example.invalid commit --quiet --message Release
          cargo +stable install --locked --target "$TARGET" --git "file://$RUNNER_TEMP/repository" --root installed sitemend

      - name: Try it
        working-directory: ${{ runner.temp }}
        run: |
          rm -rf repository
          mkdir site
          echo '<title>A page</title><p>Some words to read.</p><a href="gone.html">Gone</a>' > site/index.html
          installed/bin/sitemend demo
          installed/bin/sitemend audit site --output report.json || [ $? = 1 ]
          jq --exit-status '[.findings[].rule] == ["dead-link"]' report.json
          if [ "$GITHUB_REF_TYPE" = tag ]; then
            [ "$(installed/bin/sitemend --version)" = "sitemend ${GITHUB_REF_NAME#v}" ]
          fi

      - name: Pack
        run: |
          mkdir "sitemend-$TARGET"
          cp -R "$RUNNER_TEMP/installed/bin/sitemend" LICENSE README.md docs crawler-config "sitemend-$TARGET"
          tar -czf "sitemend-$TARGET.tar.gz" "sitemend-$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: sitemend-*.tar.gz
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum sitemend-*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes sitemend-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
