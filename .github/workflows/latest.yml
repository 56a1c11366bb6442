# Runs every test around the newest OpenCode of each generation, which users
# have long before the pinned versions change.
name: Latest OpenCode

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - uses: actions/setup-node@v5
        with:
          node-version: lts/*
      - name: Find the newest versions
        shell: bash
        run: |
          one=$(npm view opencode-ai version)
          two=$(npm view @opencode/cli version)
          protocol=$(npm view @opencode/protocol version)
          {
            echo "OPENCODE_TURBO_TEST_VERSION=$one"
            echo "OPENCODE_TURBO_TEST_VERSION_2=$two"
            echo "OPENCODE_TURBO_TEST_PROTOCOL=$protocol"
          } | tee -a "$GITHUB_ENV" "$GITHUB_STEP_SUMMARY"
      - run: go test -timeout 80m ./...
        env:
          OPENCODE_TURBO_TEST_ALL: "1"
