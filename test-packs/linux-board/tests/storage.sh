. tests/tap.sh

has_room() { at_least "MiB free" "$(df -Pk "$1" | awk 'NR == 2 { print int($(NF - 2) / 1024) }')" "$min_free_mb"; }

# The last mount on a mount point is the one that is seen.
is_writable() {
    options=$(awk -v point="$1" '$2 == point { options = $4 } END { print options }' "$proc/mounts")
    case $options in
        rw | rw,*) ;;
        "") fail "nothing is mounted on $1" ;;
        *) fail "$1 is mounted with $options" ;;
    esac
}

# The work folder is the agent's own, and is removed after the job.
reads_back() {
    written=$(dd if=/dev/urandom bs=4096 count=256 2>/dev/null | tee sample | md5sum)
    dd if=sample of=copy bs=65536 conv=fsync || exit 1
    at_least "bytes written" "$(wc -c < copy)" 1048576
    [ "$(md5sum < copy)" = "$written" ] || fail "the file reads back differently"
}

has_no_ext4_errors() {
    set -- "$sys"/fs/ext4/*/errors_count
    [ -e "$1" ] || skip "no ext4 file system is mounted"
    for errors; do at_most "errors in $errors" "$(cat "$errors")" 0; done
}

is_not_worn() {
    set -- "$sys"/block/mmcblk*/device/life_time
    [ -e "$1" ] || absent emmc "the board has no eMMC that reports its wear"
    for estimates; do
        read -r first second < "$estimates" || exit 1
        for wear in "$first" "$second"; do at_most "tenths of life used in $estimates" $((wear)) "$max_emmc_wear"; done
    done
}

check "the work folder has room" has_room .
check "a file is written, synced and read back" reads_back
for point in $writable_mounts; do
    check "$point is mounted writable" is_writable "$point"
    check "$point has room" has_room "$sysroot$point"
done
check "ext4 has recorded no error" has_no_ext4_errors
check "the eMMC is not worn out" is_not_worn
finish
