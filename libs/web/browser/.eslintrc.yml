# The files of each folder are joined into one function, so they share their top-level names.
env:
  browser: true
