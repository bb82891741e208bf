globals:
  onWake: readonly
  onRequest: readonly
  operation: readonly
  bench: readonly
  performance: readonly
  Uint8Array: readonly
