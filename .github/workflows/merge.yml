name: merge

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # the history shows a stored failure that was deleted
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - name: Restore the failing cases of earlier runs on this branch
        id: restore
        uses: actions/cache/restore@v4
        with:
          path: corpus/magicka_corpus/loom/failures
          key: failures-${{ github.ref }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: failures-${{ github.ref }}-
      - name: Tests, the full run and magicka verify-reports
        run: bash .ci/run
      - name: Forget the cases that now pass, and those that are committed
        working-directory: corpus/magicka_corpus/loom
        run: rm -rf failures && mkdir failures && touch failures/.keep
      - name: Save the failing cases, so that the next run fails until they are fixed
        if: always() && steps.restore.outcome == 'success'
        uses: actions/cache/save@v4
        with:
          path: corpus/magicka_corpus/loom/failures
          key: failures-${{ github.ref }}-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Upload the reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: magicka-reports
          path: magicka-reports/
          if-no-files-found: ignore
      - name: Upload promoted failures, for a person to commit
        if: failure() || cancelled()
        uses: actions/upload-artifact@v4
        with:
          name: promoted-failures
          path: corpus/magicka_corpus/loom/failures/
          if-no-files-found: ignore
