# A tag vX.Y.Z publishes the image for amd64 and arm64, the chart that points at it, and the command line with its
# krew manifest.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  check:
    uses: ./.github/workflows/ci.yaml

  image:
    needs: check
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions: {contents: read, packages: write}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the crate's version
        run: grep --quiet --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Build and push
        env:
          TOKEN: ${{ github.token }}
          ARCHITECTURE: ${{ matrix.architecture }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCHITECTURE"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker build --tag "$image" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm --read-only "$image" --version
          docker push "$image"

  publish:
    needs: image
    runs-on: ubuntu-24.04
    permissions: {contents: read, packages: write}
    steps:
      - uses: actions/checkout@v4
      - name: Join the images and push the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          export repository="ghcr.io/${GITHUB_REPOSITORY,,}"
          version=${GITHUB_REF_NAME#v}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker buildx imagetools create --tag "$repository:$version" "$repository:$version"-{amd64,arm64}
          yq --inplace '.image.repository = strenv(repository)' charts/kube-retain/values.yaml
          helm package charts/kube-retain --version "$version" --app-version "$version"
          helm push "kube-retain-$version.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"

  binaries:
    needs: check
    strategy:
      matrix:
        include:
          # A binary needs the glibc that it was built with or a later one, so these are built in an older system.
          - {platform: linux-amd64, runner: ubuntu-24.04, container: "rust:1.95-bullseye"}
          - {platform: linux-arm64, runner: ubuntu-24.04-arm, container: "rust:1.95-bullseye"}
          - {platform: darwin-arm64, runner: macos-latest, container: ""}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - name: Build and pack
        env:
          PLATFORM: ${{ matrix.platform }}
        run: |
          CARGO_PROFILE_RELEASE_STRIP=true cargo build --release --locked
          target/release/kube-retain --version
          tar -czf "kube-retain-$PLATFORM.tar.gz" LICENSE -C target/release kube-retain
      - uses: actions/upload-artifact@v4
        with: {name: "${{ matrix.platform }}", path: "*.tar.gz"}

  release:
    needs: [publish, binaries]
    runs-on: ubuntu-24.04
    permissions: {contents: write}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {merge-multiple: true}
      - name: Write the krew manifest and publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          .ci/krew-manifest "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" kube-retain-*.tar.gz >retain.yaml
          gh release create "$GITHUB_REF_NAME" --notes-file CHANGELOG.md retain.yaml kube-retain-*.tar.gz
