# An AWS CodeBuild step that makes a table's indexes as its CloudFormation template has them.
# The project's service role needs what `add-gsi plan --iam-policy` prints.
version: 0.2

env:
  shell: bash
  variables:
    TABLE: orders
    TEMPLATE: template.yaml
    # Where you keep the .deb that docs/reference/install.md makes, built on the image's release of Ubuntu.
    ADD_GSI_PACKAGE: s3://example-tools/add-gsi.deb

phases:
  install:
    commands:
      - aws s3 cp "$ADD_GSI_PACKAGE" add-gsi.deb && apt-get update && apt-get install -y ./add-gsi.deb
  build:
    commands:
      - add-gsi plan "$TABLE" -f "$TEMPLATE" --out plan.json
      # A build times out after an hour by default. After exit 75, retry the build and it continues.
      - add-gsi apply --plan plan.json --yes --state dynamodb:add-gsi-state --time-limit 50m
        --log add-gsi.log --json >report.json
      - add-gsi plan "$TABLE" -f "$TEMPLATE" --check --quiet

artifacts:
  files: [plan.json, report.json, add-gsi.log]
