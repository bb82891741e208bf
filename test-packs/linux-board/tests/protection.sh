. tests/tap.sh

is_cool() {
    measured=
    for zone in "$sys"/class/thermal/thermal_zone*; do
        # The sensor of a part that is powered down cannot be read.
        millidegrees=$(cat "$zone/temp" 2>/dev/null) || continue
        measured=yes
        at_most "degrees Celsius in $(cat "$zone/type")" $((millidegrees / 1000)) "$max_temperature_c"
    done
    [ -n "$measured" ] || absent thermal "the board has no thermal zone that can be read"
}

# Opening /dev/watchdog would arm it, so only sysfs is read.
has_watchdog() {
    set -- "$sys"/class/watchdog/watchdog*
    [ -d "$1" ] || absent watchdog "the board has no watchdog"
    for watchdog; do echo "${watchdog##*/}: $(cat "$watchdog/identity" "$watchdog/state" 2>/dev/null | tr '\n' ' ')"; done
}

booted_cleanly() {
    overheat_or_reset=$((0x01 | 0x20))
    set -- "$sys"/class/watchdog/watchdog*/bootstatus
    [ -e "$1" ] || skip "no watchdog tells why the board booted"
    for file; do
        cause=$(cat "$file") || exit 1
        [ $((cause & overheat_or_reset)) -eq 0 ] || fail "$file is $cause: the watchdog or overheating reset the board"
    done
}

check "no thermal zone is too hot" is_cool
check "a watchdog is present" has_watchdog
check "the last reset was not the watchdog's" booted_cleanly
finish
