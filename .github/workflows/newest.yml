name: Newest releases
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  relay:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: Fetch the newest release of each product from its makers
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          newest() { gh release view --repo "$1" --json tagName --jq '.tagName | ltrimstr("v")'; }
          terraform=terraform-$(newest hashicorp/terraform)
          opentofu=opentofu-$(newest opentofu/opentofu)
          # The runner's own conda would be asked first, and may not have them yet.
          FROM_MAKERS=1 scripts/tools "$terraform" "$opentofu"
          printf '%s\n' "TEST_TERRAFORM=$terraform" "TEST_OPENTOFU=$opentofu" >>"$GITHUB_ENV"
      - uses: mamba-org/setup-micromamba@v2
      - name: Compare the relay with the bare binary
        run: |
          scripts/tools test
          FULL_MATRIX=1 cargo test --locked --test e2e -- relay later_releases parity
