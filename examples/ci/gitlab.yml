# Copy into .gitlab-ci.yml. docs/ci.md has the variables that it needs.
devices:
  image: buildpack-deps:bookworm-curl
  interruptible: true
  timeout: 1h
  script:
    - ': "${RELAYLAB_URL:?set this variable, or the pack would test the runner}"'
    - curl -fsSL "$RELAYLAB_ARCHIVE" | tar -xz -C /usr/local/bin ./harness
    - harness run device-tests --cancel-on-disconnect --label "commit=$CI_COMMIT_SHA" --junit junit.xml --html report.html
  artifacts:
    when: always
    paths: [report.html]
    reports:
      junit: junit.xml
