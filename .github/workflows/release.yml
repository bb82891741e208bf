name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  agents:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends libclang-dev qemu-user
      - run: .ci/dist x86_64 aarch64 armv7
        env:
          RELAYLAB_CROSS_TOOLS: ${{ runner.temp }}/cross
      - run: cargo test --workspace --locked --test devices builds::each -- --ignored
      # An archive keeps the files executable.
      - run: tar -czf relaylab-agents.tar.gz -C target/dist .
      - uses: actions/upload-artifact@v4
        with:
          name: relaylab-agents
          path: relaylab-agents.tar.gz

  hosts:
    needs: agents
    strategy:
      matrix:
        include:
          # The older system, so that the programs need no newer C library.
          - { runner: ubuntu-22.04, name: linux-x86_64 }
          - { runner: ubuntu-22.04-arm, name: linux-aarch64 }
          - { runner: macos-14, name: macos-aarch64 }
          - { runner: windows-2022, name: windows-x86_64 }
    runs-on: ${{ matrix.runner }}
    steps:
      # relay/migrations is a link.
      - run: git config --global core.symlinks true && git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - run: cargo xtask dist host
      - name: Run a new pack
        run: target/dist/harness init "$RUNNER_TEMP/pack" && target/dist/harness run "$RUNNER_TEMP/pack"
      - uses: actions/download-artifact@v4
        with:
          name: relaylab-agents
      - name: Put the agents beside the relay
        run: |
          tar -xzf relaylab-agents.tar.gz -C target/dist
          cp LICENSE target/dist
          tar -czf "relaylab-${{ matrix.name }}.tar.gz" -C target/dist .
      - uses: actions/upload-artifact@v4
        with:
          name: relaylab-${{ matrix.name }}
          path: relaylab-${{ matrix.name }}.tar.gz

  images:
    needs: agents
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, arch: amd64 }
          - { runner: ubuntu-24.04-arm, arch: arm64 }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: relaylab-agents
      - name: Build, try and push
        env:
          TOKEN: ${{ github.token }}
        run: |
          mkdir -p target/dist && tar -xzf relaylab-agents.tar.gz -C target/dist
          image="ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME-${{ matrix.arch }}"
          docker build --tag "$image" .
          docker run --rm "$image" harness run test-packs/smoke
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker push "$image"

  publish:
    needs: [hosts, images]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: relaylab-*
          merge-multiple: true
      - name: Join the images into one for both architectures
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx imagetools create --tag "$image:$GITHUB_REF_NAME" --tag "$image:latest" \
              "$image:$GITHUB_REF_NAME-amd64" "$image:$GITHUB_REF_NAME-arm64"
      - name: Publish the archives
        run: |
          sha256sum relaylab-*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes \
              relaylab-*.tar.gz SHA256SUMS
