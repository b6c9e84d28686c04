# Copy this to .github/workflows/conformance.yml in your router's repository, and change what is marked CHANGE.
# Before the first push, write the baseline on your own machine and commit it:
#   woollama-conformance run --cmd ./target/release/my-router --write-baseline conformance-baseline.json
name: conformance

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # CHANGE: the suite's git URL. Pin a commit, so that no new clause fails your build unasked.
  SUITE: git+https://YOUR-GIT-HOST/woollama-conformance.git@COMMIT
  # CHANGE: the command that starts your router.
  WOOLLAMA_TEST_CMD: ./target/release/my-router

jobs:
  conformance:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      # CHANGE: how your router is built.
      - name: Build the router
        run: cargo build --release --locked

      - uses: actions/setup-python@v6
        id: python
        with:
          python-version: "3.11"
          update-environment: false

      # In an environment of its own, so that a router in Python keeps its own libraries.
      - name: Install the suite
        env:
          PYTHON: ${{ steps.python.outputs.python-path }}
        run: pipx install --python "$PYTHON" "$SUITE"

      - name: Judge the router
        run: >-
          woollama-conformance run
          --baseline conformance-baseline.json
          --html reports/conformance.html
          --json reports/conformance.json
          --junit reports/conformance.xml

      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: conformance-reports
          path: reports/
