#!/bin/sh
# Installs Relaylab's agent on this device, enrols it and starts it. `harness join --linux` prints the line that runs this.
#
# Usage: RELAYLAB_ENROLL_TOKEN=TOKEN sh join.sh PROGRAM URL [OPTION]...
# PROGRAM is microagent or partner-agent, and gets the options. RELAYLAB_AGENT_DIR is where everything goes, and
# RELAYLAB_WEB_URL the relay's device-web listener.
set -eu

fail() {
    echo "cannot join: $*" >&2
    exit 1
}

quote() {
    printf "'%s' " "$(printf %s "$1" | sed "s/'/'\\\\''/g")"
}

# The checksums below vouch for the download, so it needs no certificate that this device could verify.
# BusyBox's own TLS has no cipher in common with the relay, and needs the plain listener.
download() {
    curl -fsSk -o "$2" "$url/$1" || wget -q --no-check-certificate -O "$2" "$url/$1" \
        || wget -q -O "$2" "${RELAYLAB_WEB_URL:-$url}/$1"
}

[ $# -ge 2 ] || fail "run the line that 'harness join --linux' prints"
program=$1 url=$2
shift 2
checksums='@CHECKSUMS@'

[ "$(uname -s)" = Linux ] || fail "the agent's builds are for Linux, and this is $(uname -s)"
machine=$(uname -m)
case $machine in
    x86_64) triple=x86_64-unknown-linux-musl ;;
    aarch64 | arm64) triple=aarch64-unknown-linux-musl ;;
    armv7* | armv8*) triple=armv7-unknown-linux-musleabihf ;;
    *) fail "there is no build for $machine; have a host stand in for this device through ssh" ;;
esac
checksum=$(echo "$checksums" | sed -n "s|  $triple/$program\$||p")
[ -n "$checksum" ] || fail "the relay has no $triple/$program; put that build in the relay's --agents-dir"

usual=/var/lib/relaylab-agent
if [ "$(id -u)" = 0 ]; then folder=$usual; else folder=${XDG_STATE_HOME:-${HOME:-}/.local/state}/relaylab-agent; fi
folder=${RELAYLAB_AGENT_DIR:-$folder}
elsewhere="run 'export RELAYLAB_AGENT_DIR=FOLDER' with one that is writable, runs programs and survives a reboot"
{ mkdir -p "$folder" && [ -w "$folder" ]; } || fail "cannot write to $folder; $elsewhere"
folder=$(cd "$folder" && pwd)
[ ! -e "$folder/start" ] || fail "this device has joined already; to join afresh, stop its agent and remove $folder"

trap 'rm -f "$folder/download"' EXIT
said=$(download "agents/$triple/$program" "$folder/download" 2>&1) || fail "cannot download the agent from $url: $said"
[ "$(sha256sum < "$folder/download" | cut -d ' ' -f 1)" = "$checksum" ] \
    || fail "the download does not match its checksum; get a new line, and check any proxy on the way"
chmod 755 "$folder/download"
"$folder/download" --version > /dev/null || fail "the $triple build does not run from $folder; $elsewhere"
mv "$folder/download" "$folder/$program"

set -- "$folder/$program" --relay "$url" --state-dir "$folder/state" "$@"
"$@" --enroll-only || fail "the agent could not enrol, for the reason above; a line works for ten minutes, for one device"
unset RELAYLAB_ENROLL_TOKEN

# It may hold a proxy's password.
(
    umask 077
    {
        echo '#!/bin/sh'
        for name in RELAYLAB_CA_FILE HTTPS_PROXY https_proxy ALL_PROXY all_proxy NO_PROXY no_proxy; do
            eval "value=\${$name:-}"
            [ -z "$value" ] || echo "export $name=$(quote "$value")"
        done
        printf 'exec '
        for word in "$@"; do quote "$word"; done
        echo
    } > "$folder/start"
)

unit=$folder/relaylab-agent.service
case $folder in
    *[!A-Za-z0-9/._-]*) ;;
    *)
        sed "s|$usual|$folder|" > "$unit" << 'UNIT'
@UNIT@
UNIT
        ;;
esac
if [ -d /run/systemd/system ] && [ "$(id -u)" = 0 ] && cp "$unit" /etc/systemd/system/ 2> /dev/null; then
    systemctl daemon-reload
    systemctl enable relaylab-agent.service
    systemctl restart relaylab-agent.service
    echo "Joined. The agent starts at each boot; its log: journalctl -u relaylab-agent"
else
    if command -v setsid > /dev/null; then detach=setsid; else detach='nohup'; fi
    $detach sh "$folder/start" < /dev/null >> "$folder/agent.log" 2>&1 &
    echo "Joined. The agent is process $!, and its log is $folder/agent.log"
    echo "Nothing starts it after a reboot yet. Have this device run: sh $(quote "$folder/start")"
fi
