. tests/tap.sh

megabytes() { awk -v key="$1:" '$1 == key { print int($2 / 1024) }' "$proc/meminfo"; }

has_enough() { at_least "MiB of memory" "$(megabytes MemTotal)" "$min_memory_mb"; }

has_available() { at_least "MiB available" "$(megabytes MemAvailable)" "$min_available_memory_mb"; }

has_no_ecc_errors() {
    set -- "$sys"/devices/system/edac/mc/mc*/ue_count
    [ -e "$1" ] || skip "the memory controller reports no ECC counts"
    for errors; do at_most "uncorrected errors in $errors" "$(cat "$errors")" 0; done
}

check "all memory was found" has_enough
check "enough memory is available" has_available
check "ECC has seen no uncorrected error" has_no_ecc_errors
finish
