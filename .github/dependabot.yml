version: 2
updates:
  - package-ecosystem: github-actions
    directories: [/, /.github/actions/set-up]
    schedule:
      interval: monthly
    groups:
      actions:
        patterns: ["*"]
