. tests/tap.sh

is_mounted() { awk -v type="$1" '$3 == type { found = 1 } END { exit !found }' "$proc/mounts" || fail "no $1 is mounted"; }

has_device() { [ -c "$sysroot$1" ] || [ -b "$sysroot$1" ] || fail "$1 is missing, or is no device"; }

# The kernel keeps the first 15 bytes of a name.
is_running() { cat "$proc"/[0-9]*/comm 2>/dev/null | grep -Fxq -e "$(printf '%.15s' "$1")" || fail "no process is named $1"; }

has_entropy() { at_least "bits of entropy" "$(cat "$proc/sys/kernel/random/entropy_avail")" "$min_entropy_bits"; }

random_bytes() { dd if=/dev/urandom bs=32 count=1 2>/dev/null | od -An -tx1; }

is_random() {
    first=$(random_bytes)
    [ -n "$first" ] && [ "$first" != "$(random_bytes)" ] || fail "/dev/urandom gives nothing, or the same bytes twice"
}

check "proc is mounted" is_mounted proc
check "sysfs is mounted" is_mounted sysfs
for device in $required_devices; do check "the device $device exists" has_device "$device"; done
for process in $required_processes; do check "the process $process runs" is_running "$process"; done
check "the entropy pool is filled" has_entropy
check "random bytes differ" is_random
finish
