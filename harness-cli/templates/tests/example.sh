# Prints TAP: a plan, then a line for each test.
echo "1..2"
if [ -n "$greeting" ]; then echo "ok 1 - reads a property"; else echo "not ok 1 - reads a property"; fi
if echo data > scratch.txt; then echo "ok 2 - writes a file"; else echo "not ok 2 - writes a file"; fi
