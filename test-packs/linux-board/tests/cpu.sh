. tests/tap.sh

has_enough() { at_least "CPUs online" "$(grep -c '^cpu[0-9]' "$proc/stat")" "$min_cpus"; }

all_came_up() {
    cd "$sys/devices/system/cpu" || exit 1
    present=$(cat present) && online=$(cat online) || exit 1
    case $(cat smt/control 2>/dev/null) in off | forceoff) skip "SMT is switched off, which keeps some CPUs offline" ;; esac
    echo "CPUs $present are present and $online are online"
    [ "$present" = "$online" ]
}

reach_full_speed() {
    set -- "$sys"/devices/system/cpu/cpufreq/policy*
    [ -d "$1" ] || absent cpufreq "the board has no frequency scaling"
    for policy; do
        at_least "the limit of ${policy##*/} in kHz" "$(cat "$policy/scaling_max_freq")" "$(cat "$policy/cpuinfo_max_freq")"
    done
}

check "enough CPUs are online" has_enough
check "every CPU came up" all_came_up
check "no CPU is held below its top frequency" reach_full_speed
finish
