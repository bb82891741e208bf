. tests/tap.sh

is_set() { at_least "the year" "$(date -u +%Y)" "$earliest_year"; }

hundredths_up() { awk '{ printf "%.0f\n", $1 * 100 }' /proc/uptime; }

advances() {
    before=$(hundredths_up)
    sleep 1
    at_least "hundredths of a second that a sleep of one second took" $(($(hundredths_up) - before)) 98
}

has_fine_source() {
    source=$(cat "$sys/devices/system/clocksource/clocksource0/current_clocksource") || skip "the kernel names no clock source"
    echo "the clock source is $source"
    case $source in *jiffies) exit 1 ;; esac
}

rtc_agrees() {
    [ -d "$sys/class/rtc/rtc0" ] || absent rtc "the board has no real-time clock"
    rtc=$(cat "$sys/class/rtc/rtc0/since_epoch") || fail "the real-time clock has no valid time; check its battery"
    drift=$((rtc - $(date +%s)))
    at_most "seconds between the real-time clock and the system's" "${drift#-}" "$max_rtc_drift_s"
}

check "the date has been set" is_set
check "time advances" advances
check "a hardware timer drives the clock" has_fine_source
check "the real-time clock agrees with the system's" rtc_agrees
finish
