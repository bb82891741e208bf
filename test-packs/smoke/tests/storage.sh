# Checks the agent's work folder with tools that BusyBox and Toybox have.
count=0
check() {
    count=$((count + 1))
    if output=$("$2" 2>&1); then echo "ok $count - $1"; else echo "$output" | sed 's/^/# /'; echo "not ok $count - $1"; fi
}

has_room() {
    free_kb=$(df -Pk . | { read -r _; read -r _ _ _ free _; echo "$free"; })
    echo "$free_kb KiB are free"
    [ "$free_kb" -ge $((free_mb * 1024)) ]
}

reads_back() {
    dd if=data/large.txt of=copy.txt bs=65536 conv=fsync && cmp data/large.txt copy.txt
}

replaces() {
    echo old > target && echo new > staged && mv staged target && [ "$(cat target)" = new ] && [ ! -e staged ]
}

keeps_names() {
    mkdir -p "a folder/ünï" && echo found > "a folder/ünï/日本語.txt" && [ "$(cat "a folder"/*/*.txt)" = found ]
}

runs_programs() {
    echo 'exit 0' > program && chmod +x program && ./program
}

echo "1..5"
check "there is room to work" has_room
check "a large file is written, synced and read back" reads_back
check "a rename replaces a file" replaces
check "names with spaces and accents work" keeps_names
check "programs can run from the work folder" runs_programs
