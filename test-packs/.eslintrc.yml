globals:
  onWake: readonly
  onRequest: readonly
  operation: readonly
