# shellcheck shell=sh disable=SC2154
# Goes before each script for a stand-in's device, after `base`, `boot_id_file` and `job` are set.
marked() {
    grep -lF -- "$1=$base/" /proc/[0-9]*/environ 2>/dev/null
}
kill_marked() {
    for file in $(marked "$1"); do
        file=${file#/proc/}
        kill -9 "${file%/environ}" 2>/dev/null
    done
}
# A command's helpers, such as a tee, get a moment to finish its output.
end_marked() {
    if [ -n "$(marked "$1")" ]; then
        sleep 0.2 2>/dev/null || sleep 1
        kill_marked "$1"
    fi
}
remove_base() {
    rm -rf "$base" 2>/dev/null || { chmod -R u+rwx "$base" && rm -rf "$base"; }
}
stamp() {
    echo "$job $(cat "$boot_id_file")"
}
# Says why a program cannot start, which its exit code would not tell from a failure.
obstacle() {
    case $1 in
        */*) if [ ! -e "$1" ]; then echo missing; elif [ ! -x "$1" ]; then echo denied; fi ;;
        *) command -v "$1" >/dev/null 2>&1 || echo missing ;;
    esac
}
