# Save as .github/workflows/indexes.yml. A pull request gets the plan. On main, the reviewers of the
# "production" environment approve a saved plan, and exactly that plan is applied.
name: Indexes

on:
  pull_request:
    paths: [migrations/orders.yaml]
  push:
    branches: [main]
    paths: [migrations/orders.yaml]

permissions:
  contents: read
  id-token: write

env:
  # Where you keep the .deb that docs/reference/install.md makes, built on the runner's release of Ubuntu.
  ADD_GSI_PACKAGE: ${{ vars.ADD_GSI_PACKAGE }}

jobs:
  plan:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Install
        run: curl -fsSL "$ADD_GSI_PACKAGE" -o add-gsi.deb && sudo apt-get update && sudo apt-get install -y ./add-gsi.deb
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.PLAN_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Plan
        run: add-gsi plan -f migrations/orders.yaml --out plan.json --format markdown >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: plan.json

  apply:
    if: github.event_name == 'push'
    needs: plan
    runs-on: ubuntu-24.04
    environment: production
    concurrency: indexes-orders
    steps:
      - name: Install
        run: curl -fsSL "$ADD_GSI_PACKAGE" -o add-gsi.deb && sudo apt-get update && sudo apt-get install -y ./add-gsi.deb
      - uses: actions/download-artifact@v4
        with:
          name: plan
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.APPLY_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      # The role's session lasts an hour. After exit 75, run this job again and it continues.
      - name: Apply
        run: add-gsi apply --plan plan.json --yes --state dynamodb:add-gsi-state --time-limit 55m
