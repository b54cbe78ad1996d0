name: Set up
description: Installs what .ci/run cannot install for itself
runs:
  using: composite
  steps:
    - name: Install the oldest Rust that Cargo.toml allows
      shell: bash
      run: |
        version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
        rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
        rustup default "$version"
        echo "CARGO_TARGET_DIR=$GITHUB_WORKSPACE/target" >>"$GITHUB_ENV"
    - uses: actions/setup-python@v7
      with:
        python-version: "3.11"
    - uses: mamba-org/setup-micromamba@v3
      with:
        init-shell: none
