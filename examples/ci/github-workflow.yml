# Copy to .github/workflows/evidence.yml, and check_evidence.sh to the repository.
name: evidence
on: pull_request
jobs:
  evidence:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          # The change as it was checked, not its merge with the base branch.
          ref: ${{ github.event.pull_request.head.sha }}
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Set this variable to a wheel or a git address of trajstore.
      - run: pip install "$SOURCE"
        env:
          SOURCE: ${{ vars.TRAJSTORE_SOURCE }}
      - run: sh check_evidence.sh --fail-on tests_weakened >> "$GITHUB_STEP_SUMMARY"
