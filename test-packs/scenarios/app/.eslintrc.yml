env:
  browser: true
