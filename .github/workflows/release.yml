# A tag such as v1.2.3 builds the binaries, packs them, tries the packages and drafts a release with them. A run by hand
# stops before the draft. Publishing is a maintainer's step: see docs/internals/releasing.md.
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
        # A binary needs a glibc as new as its builder's, so the Linux ones are built in an image with glibc 2.28.
        include:
          - { runner: ubuntu-24.04, image: quay.io/pypa/manylinux_2_28_x86_64 }
          - { runner: ubuntu-24.04-arm, image: quay.io/pypa/manylinux_2_28_aarch64 }
          - { runner: macos-15-intel }
          - { runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --no-self-update
      - name: Build
        run: |
          build=("$(command -v rustup)" run stable cargo build --locked --release)
          if [ -n "$IMAGE" ]; then
            docker run --rm --user "$(id -u):$(id -g)" --env HOME --volume "$HOME:$HOME" --workdir "$PWD" "$IMAGE" "${build[@]}"
          else
            "${build[@]}"
          fi
          if [ "$GITHUB_REF_TYPE" = tag ]; then
            [ "$(target/release/sitemend --version)" = "sitemend ${GITHUB_REF_NAME#v}" ]
          fi
        env:
          IMAGE: ${{ matrix.image }}
      - uses: actions/upload-artifact@v7
        with:
          name: binary-${{ matrix.runner }}
          path: target/release/sitemend
          if-no-files-found: error

  pack:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: binary-*
          path: binaries
      - run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --requirement packaging/requirements.txt
          "$RUNNER_TEMP/venv/bin/python" packaging/pack.py binaries/*/sitemend
      - uses: actions/upload-artifact@v7
        with:
          name: packages
          path: dist
          if-no-files-found: error

  try:
    needs: pack
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, npm: linux-x64 }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, npm: linux-arm64 }
          - { runner: macos-15-intel, target: x86_64-apple-darwin, npm: darwin-x64 }
          - { runner: macos-15, target: aarch64-apple-darwin, npm: darwin-arm64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          path: action
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: packages
          path: dist
      - name: Run the demo from each package
        run: |
          tar -xzf "dist/sitemend-$TARGET.tar.gz"
          "sitemend-$TARGET/sitemend" demo
          python3 -m venv venv
          venv/bin/pip install --no-index --find-links dist sitemend
          venv/bin/sitemend demo
          npm install --offline ./dist/sitemend-[0-9]*.tgz ./dist/sitemend-"$NPM_PLATFORM"-*.tgz
          node_modules/.bin/sitemend demo
          mkdir site
          echo '<title>A page</title><p>Some words to read.</p><a href="gone.html">Gone</a>' > site/index.html
        env:
          TARGET: ${{ matrix.target }}
          NPM_PLATFORM: ${{ matrix.npm }}
      - name: Have the action find a dead link
        id: audit
        continue-on-error: true
        uses: ./action
        with: { command: audit, args: site, binary: venv/bin/sitemend }
      - run: '[ "$EXIT_CODE" = 1 ]'
        env:
          EXIT_CODE: ${{ steps.audit.outputs.exit-code }}

  release:
    if: github.ref_type == 'tag'
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: packages
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
