. tests/tap.sh
net=$sys/class/net

has_carrier() { [ "$(cat "$net/$1/carrier" 2>/dev/null)" = 1 ]; }

loopback_is_up() { has_carrier lo || fail "lo is down"; }

# Bridges, tunnels and the like have no device behind them.
hardware() { for device in "$net"/*/device; do [ ! -e "$device" ] || basename "${device%/device}"; done; }

any_has_link() {
    [ -n "$(hardware)" ] || absent network "the board has no network hardware"
    for name in $(hardware); do has_carrier "$name" && echo "$name has a link" && return; done
    fail "none of these has a link: $(hardware | tr '\n' ' ')"
}

has_link() {
    [ -d "$net/$1" ] || fail "there is no interface $1"
    has_carrier "$1" || fail "$1 has no link"
    [ "$min_link_mbps" = 0 ] || at_least "Mbit/s" "$(cat "$net/$1/speed")" "$min_link_mbps"
}

has_few_errors() {
    [ -n "$required_interfaces$(hardware)" ] || absent network "the board has no network hardware"
    for name in ${required_interfaces:-$(hardware)}; do
        cd "$net/$name/statistics" || exit 1
        rate=$(cat rx_errors tx_errors rx_packets tx_packets |
            awk 'NR <= 2 { errors += $1 } { all += $1 } END { if (NR == 4) print int(errors * 1000000 / (all + 1)) }')
        at_most "errors in a million packets on $name" "$rate" "$max_packet_errors_ppm"
    done
}

check "loopback is up" loopback_is_up
[ -n "$required_interfaces" ] || check "an interface has a link" any_has_link
for interface in $required_interfaces; do check "$interface has a link" has_link "$interface"; done
check "few packets have errors" has_few_errors
finish
