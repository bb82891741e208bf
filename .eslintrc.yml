root: true
extends: eslint:recommended
reportUnusedDisableDirectives: true

# JavaScript that runs on devices is ES5, for the sake of old TV browsers; that is the default here.
parserOptions:
  ecmaVersion: 5

rules:
  eqeqeq: [error, smart]
  no-eval: error
  no-implied-eval: error
  no-new-func: error

overrides:
  - files: ["libs/web/js/**"]
    globals:
      Relaylab: readonly
      # Newer than ES5: use these only behind a check that the engine has them.
      Symbol: readonly
      Uint8Array: readonly

  - files: ["test-packs/**", "examples/**", "harness-cli/templates/**"]
    globals:
      test: readonly
      assert: readonly
      before: readonly
      after: readonly
      beforeEach: readonly
      afterEach: readonly
      console: readonly
      setTimeout: readonly
      clearTimeout: readonly
      setInterval: readonly
      clearInterval: readonly
      # Newer than ES5: use it only behind a check that the engine has it.
      Promise: readonly

  - files: ["relay/dashboard/**"]
    env:
      browser: true
      es2020: true
    parserOptions:
      ecmaVersion: 2020
      sourceType: module
    rules:
      no-var: error
      prefer-const: error
