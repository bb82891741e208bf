globals:
  Relaylab: readonly
