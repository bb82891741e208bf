# Each check is a function that prints what it found, with the finding that decides it last.
export LC_ALL=C
proc=$sysroot/proc
sys=$sysroot/sys
count=0
SKIPPED=77

# check NAME FUNCTION [ARGUMENT]...
check() {
    count=$((count + 1))
    title="$count - $1"
    shift
    output=$("$@" 2>&1)
    status=$?
    finding=$(printf '%s\n' "$output" | tail -n 1)
    [ -z "$output" ] || printf '%s\n' "$output" | sed 's/^/#   /'
    case $status in
        0) echo "ok $title" ;;
        "$SKIPPED") printf 'ok %s # SKIP %s\n' "$title" "$finding" ;;
        *) printf 'not ok %s\n  ---\n  message: |-\n    %s\n  ...\n' "$title" "$finding" ;;
    esac
}

finish() { echo "1..$count"; }

fail() { echo "$*"; exit 1; }

skip() { echo "$*"; exit "$SKIPPED"; }

# absent HARDWARE REASON
absent() {
    case " $required_hardware " in
        *" $1 "*) fail "$2, and required_hardware names $1" ;;
        *) skip "$2" ;;
    esac
}

# at_least WHAT VALUE LIMIT; a value that is no number fails too.
at_least() { echo "$1: $2; at least $3 wanted"; [ "$2" -ge "$3" ] || exit 1; }

at_most() { echo "$1: $2; at most $3 wanted"; [ "$2" -le "$3" ] || exit 1; }
