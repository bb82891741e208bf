env:
  browser: true
globals:
  agentPage: readonly
  Uint8Array: readonly
