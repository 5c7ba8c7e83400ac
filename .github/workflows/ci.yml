name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    name: Python ${{ matrix.python }}, ${{ matrix.dependencies }} dependencies
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.13", dependencies: newest, command: bash .ci/run }
          - { python: "3.11", dependencies: newest, command: bash .ci/run }
          - { python: "3.11", dependencies: oldest, command: make test-oldest }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: ${{ matrix.command }}
