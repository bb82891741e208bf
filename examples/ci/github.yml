# Copy to .github/workflows/devices.yml. docs/ci.md has the variables and the secret that it needs.
name: Devices

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: devices-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    # It must reach the relay; for one on a private network, name a self-hosted runner.
    runs-on: ubuntu-24.04
    # Forks get no secrets.
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Install the harness
        shell: bash
        env:
          ARCHIVE: ${{ vars.RELAYLAB_ARCHIVE }}
        run: |
          mkdir "$RUNNER_TEMP/relaylab"
          curl -fsSL "$ARCHIVE" | tar -xz -C "$RUNNER_TEMP/relaylab" ./harness
          echo "$RUNNER_TEMP/relaylab" >> "$GITHUB_PATH"
      - name: Run the pack
        env:
          RELAYLAB_URL: ${{ vars.RELAYLAB_URL }}
          RELAYLAB_TOKEN: ${{ secrets.RELAYLAB_TOKEN }}
        run: |
          : "${RELAYLAB_URL:?set this variable, or the pack would test the runner}"
          exec harness run device-tests --cancel-on-disconnect --label "commit=$GITHUB_SHA" \
              --junit junit.xml --html report.html --markdown summary.md
      - name: Show the summary
        if: always() && hashFiles('summary.md') != ''
        run: cat summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: device-reports
          path: |
            junit.xml
            report.html
