name: magicka
on: [push, pull_request]
permissions:
  contents: read

jobs:
  gates:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      FAILURES: $failures
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the history shows a stored failure that was deleted
      - uses: actions/setup-python@v6
        with:
          python-version: "$python"
      - name: Install # add your game's own dependencies here
        run: pip install $requirement
      - name: Restore the failing cases of earlier runs on this branch
        id: restore
        uses: actions/cache/restore@v4
        with:
          path: $failures
          key: magicka-failures-${{ github.ref }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: magicka-failures-${{ github.ref }}-
      - name: Run every gate
        run: pytest --magicka-full
      - name: Check that the reports vouch for this commit
        run: magicka verify-reports --require-verdict $verdict --max-overrides $override_count
      - name: Forget the cases that now pass, and those that are committed
        run: rm -rf "$FAILURES" && mkdir -p "$FAILURES" && touch "$FAILURES/.keep"
      - name: Save the failing cases, so that the next run fails until they are fixed
        if: always() && steps.restore.outcome == 'success'
        uses: actions/cache/save@v4
        with:
          path: $failures
          key: magicka-failures-${{ github.ref }}-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Upload the reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: magicka-reports
          path: magicka-reports
      - name: Upload the failing cases, for a person to commit
        if: failure() || cancelled()
        uses: actions/upload-artifact@v4
        with:
          name: magicka-failures
          path: $failures
          if-no-files-found: ignore
