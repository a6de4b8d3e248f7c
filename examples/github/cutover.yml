# Moves one wave: a dry run, an approval of that very plan, the move, the bake, and a rollback if the bake fails.
# Copy it to .github/workflows/ of a project made by `mwaa-cutover init`. docs/rollout.md lists what to set up.
name: Cut a wave over

on:
  workflow_dispatch:
    inputs:
      wave: { description: The wave's name, required: true }
      ticket: { description: The change ticket, required: true }
      bake: { description: How long its first runs may take to prove it, default: 30m }

permissions:
  contents: read
  id-token: write

concurrency:
  group: mwaa-cutover
  cancel-in-progress: false

defaults:
  run:
    shell: bash

# Inputs reach the shell only as variables.
env:
  WAVE: ${{ inputs.wave }}
  TICKET: ${{ inputs.ticket }}
  BAKE: ${{ inputs.bake }}

jobs:
  plan:
    # A private web server answers only inside its VPC: name a runner there.
    runs-on: ${{ vars.CUTOVER_RUNNER || 'ubuntu-latest' }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: { python-version: "3.15" }
      - run: pip install --quiet --requirement requirements-cutover.txt
      # Before the credentials, because it runs the DAGs' code.
      - run: mwaa-cutover check
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.CUTOVER_READ_ONLY_ROLE }}
          aws-region: ${{ vars.CUTOVER_REGION }}
      - name: Show the plan to the reviewers
        run: mwaa-cutover run "$WAVE" --out plan.json | sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with: { name: plan, path: plan.json }

  move:
    needs: plan
    # Its required reviewers are the approval.
    environment: cutover
    runs-on: ${{ vars.CUTOVER_RUNNER || 'ubuntu-latest' }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: { python-version: "3.15" }
      - run: pip install --quiet --requirement requirements-cutover.txt
      - run: mwaa-cutover check
      - uses: actions/download-artifact@v5
        with: { name: plan }
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.CUTOVER_ROLE }}
          aws-region: ${{ vars.CUTOVER_REGION }}
          role-duration-seconds: 21600
      - run: mwaa-cutover sync "$WAVE" --execute --ticket="$TICKET"
      - name: Move, bake, and go back if the bake fails
        run: |
          # Exit code 5 means that a DAG may be dark, and the same command mends that.
          move() {
            for _ in 1 2 3; do
              mwaa-cutover "$@" --execute --ticket="$TICKET" && return || code=$?
              [ "$code" -ge 5 ] || break
            done
            return "$code"
          }
          move run "$WAVE" --plan plan.json
          mwaa-cutover verify "$WAVE" --bake "$BAKE" && exit || verdict=$?
          if [ "$verdict" = 3 ]; then move rollback "$WAVE"; fi
          exit "$verdict"
      - if: ${{ !cancelled() }}
        run: mwaa-cutover report --out report.html || [ -f report.html ]
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with: { name: report, path: report.* }
