# A tag such as v1.2.3 publishes the archives, the image and the chart, under whoever owns the repository.
name: Release

on:
  push:
    tags: ["v[0-9]+.*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  checks:
    uses: ./.github/workflows/ci.yml

  # One binary for each architecture, built by the Dockerfile, goes into both its archive and its image.
  build:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Build the binary
        run: docker build --target binary --output built .
      - name: Check that the tag is its version
        run: diff <(echo "sentinel ${GITHUB_REF_NAME#v}") <(built/sentinel --version)
      - name: Pack and try the archive
        run: scripts/check-package "$(scripts/package --binary built/sentinel)"
      - name: Build and try the image
        run: |
          docker build --build-context binary=built --tag "sentinel:$ARCH" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=${GITHUB_REF_NAME#v}" .
          docker run --rm --network none --read-only --tmpfs /tmp --cap-drop ALL "sentinel:$ARCH" demo --yes
          docker save --output "image-$ARCH.tar" "sentinel:$ARCH"
      - uses: actions/upload-artifact@v7
        with:
          name: release-${{ matrix.arch }}
          path: |
            dist
            image-*.tar
          if-no-files-found: error
          retention-days: 3

  # The only job that can write. It compiles nothing, so no dependency's build script runs with its token.
  publish:
    needs: [checks, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: release-*
          merge-multiple: true
      - name: Name the image
        run: |
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
      - name: Pack the chart, with that image as its default
        run: |
          sed -i "s|^  repository: \"\"$|  repository: $IMAGE|" deploy/helm/sentinel/values.yaml
          helm package deploy/helm/sentinel --version "$VERSION" --app-version "$VERSION" --destination dist
      - name: Push the image
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for arch in amd64 arm64; do
            docker load --input "image-$arch.tar"
            docker tag "sentinel:$arch" "$IMAGE:$VERSION-$arch"
            docker push "$IMAGE:$VERSION-$arch"
          done
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION"-{amd64,arm64}
      - name: Publish the release
        run: |
          if [[ $VERSION == *-* ]]; then early=true; else early=false; fi
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes --prerelease="$early" \
            --notes "The image is \`$IMAGE:$VERSION\`."
