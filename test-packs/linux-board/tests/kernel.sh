. tests/tap.sh

as_number() { echo "$1" | awk -F '[^0-9]+' '{ print $1 * 1000000 + $2 * 1000 + ($3 > 999 ? 999 : $3) }'; }

is_recent() {
    release=$(cat "$proc/sys/kernel/osrelease") || exit 1
    echo "the kernel is $release; at least $min_kernel wanted"
    [ "$(as_number "$release")" -ge "$(as_number "$min_kernel")" ]
}

is_untainted() {
    taint=$(cat "$proc/sys/kernel/tainted") || exit 1
    echo "the taint flags are $taint, of which $((taint & forbidden_taint)) are forbidden"
    [ $((taint & forbidden_taint)) -eq 0 ]
}

log_lacks() {
    if ! dmesg > kernel.log 2>/dev/null || [ ! -s kernel.log ]; then
        skip "the kernel log is empty, or this user may not read it"
    fi
    grep -E "$1" kernel.log > found.log
    # A pattern that grep refuses must not pass as "nothing found".
    grep -Ev -e "${ignored_kernel_log:-^$}" found.log > kept.log
    [ $? -le 1 ] || fail "ignored_kernel_log is not a regular expression"
    [ ! -s kept.log ] || { head -n 20 kept.log; fail "$(wc -l < kept.log) such lines, the first: $(head -n 1 kept.log)"; }
}

has_probed_all() {
    deferred=$(cat "$sys/kernel/debug/devices_deferred" 2>/dev/null) || skip "debugfs is not mounted, or this user may not read it"
    [ -z "$deferred" ] || fail "these devices still wait for a driver: $(echo "$deferred" | tr '\n\t' '; ')"
}

has_no_crash_record() {
    grep -q ' pstore ' "$proc/mounts" && [ -r "$sys/fs/pstore" ] || skip "pstore is not mounted, or this user may not read it"
    for record in "$sys"/fs/pstore/dmesg-*; do
        [ ! -e "$record" ] || fail "an earlier boot left the crash record $record"
    done
}

has_module() { [ -d "$sys/module/$(echo "$1" | tr - _)" ] || fail "there is no $1 in /sys/module"; }

check "the kernel is recent enough" is_recent
check "the kernel is not tainted by a fault" is_untainted
check "the log has no oops, bug or warning" log_lacks 'Oops[: ]|BUG:|kernel BUG at|Kernel panic|WARNING: (CPU|possible)|Unable to handle kernel|Internal error:'
check "the log has no lock-up or stall" log_lacks 'soft lockup|hard LOCKUP|blocked for more than [0-9]+ seconds|detected (expedited )?stalls?'
check "the log has no storage error" log_lacks 'I/O error, dev |EXT[234]-fs error|UBIFS error|SQUASHFS error|mmc[0-9]+: Timeout'
check "no process was killed for lack of memory" log_lacks 'Out of memory: Kill'
check "no driver's probe is still deferred" has_probed_all
check "no earlier boot left a crash record" has_no_crash_record
for module in $required_modules; do check "the module $module is loaded" has_module "$module"; done
finish
