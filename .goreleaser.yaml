# Builds the archives, their checksums and the Homebrew formula.
# `go run ./cmd/turbo-dev release VERSION` runs it; see docs/maintainers/releasing.md.
version: 2
project_name: opencode-turbo

builds:
  - main: ./cmd/opencode-turbo
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags:
      - -s -w -X github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/turbo.version=v{{ .Version }}

archives:
  - name_template: opencode-turbo_v{{ .Version }}_{{ .Os }}_{{ .Arch }}
    wrap_in_directory: true
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    # The manual, and the samples that it links to.
    files: [README.md, LICENSE, docs, examples/settings, examples/opencode-turbo.service]

checksum:
  name_template: SHA256SUMS

# turbo-dev always builds a "snapshot", which needs no tag and uploads nothing.
snapshot:
  version_template: '{{ envOrDefault "RELEASE_VERSION" .Version }}'

# A formula, although GoReleaser now recommends a cask and warns about this key.
# macOS quarantines what a cask downloads, and would refuse our unsigned binary.
brews:
  - description: OpenCode with a status row, and recovery from provider failures
    homepage: https://github.com/opencode-turbo/opencode-turbo
    license: MIT
    url_template: https://github.com/opencode-turbo/opencode-turbo/releases/download/v{{ .Version }}/{{ .ArtifactName }}
    test: assert_match version.to_s, shell_output("#{bin}/opencode-turbo turbo version")
    repository:
      owner: opencode-turbo
      name: homebrew-tap
    skip_upload: true
