# Every stage of .ci/run but `extended`, which needs data that is not in this repository. See docs/install.md.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  # An advisory can appear while nothing changes here.
  schedule:
    - cron: "17 5 * * 1"
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    name: ${{ matrix.stages }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        stages:
          - scripts dependencies compose
          - lints tests
          - package image chart api
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ strategy.job-index }}
      - run: .ci/run ${{ matrix.stages }}

  # The `image` stage is given a ready binary. This finds what .dockerignore leaves out, before a tag does.
  from-source:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: docker build --tag sentinel .
      - run: docker run --rm sentinel demo --yes

  secrets:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
        with:
          # A secret that a later commit removed is still published.
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - run: .ci/run secrets

  # Not a stage of .ci/run, whose result must depend on the commit alone.
  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - run: .ci/install >>"$GITHUB_PATH"
      - run: cargo deny --locked check advisories
