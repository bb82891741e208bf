#!/bin/bash
# Usage: device.sh hawkbit|mender NAME URL CREDENTIAL ARTIFACTS
# The init of a make-believe device, in mount and PID namespaces of its own. The current folder is its storage,
# which it sees as /run/device. Its client is unprivileged, and obeys the words written to the pipe `control`.
set -euo pipefail
protocol=$1 name=$2 url=$3 credential=$4 artifacts=$5
[ $$ = 1 ] || { echo "this needs namespaces of its own" >&2; exit 1; }

# Usage: program PATH, with the script on standard input.
program() {
    { echo '#!/bin/sh'; cat; } | install -D /dev/stdin "$1"
}

set_up_hawkbit() {
    cp "$artifacts/trusted.crt" .
    echo 'globals: { }; identify: ( { name = "board"; value = "lab"; } );' > swupdate.cfg
    # SWUpdate runs this after a skipped update too, and would then confirm whatever is on offer next.
    program bin/after-update <<< '[ ! -e installed.bin ] || echo confirm > control'
}

set_up_mender() {
    cp "$artifacts/trusted.pub" .
    openssl ecparam -name prime256v1 -genkey -noout -out device.pem
    mkdir -p etc/mender
    echo artifact_name=release-1 > etc/mender/artifact_info
    program share/mender/identity/mender-device-identity <<< 'echo mac=02:00:00:00:00:01'
    program share/mender/inventory/mender-inventory-lab <<< 'echo lab=yes'
    program share/mender/modules/v3/labfile <<'END'
case $1 in
    ArtifactInstall) cp "$2/files/payload.bin" /run/device/installed.bin ;;
    ArtifactRollback) rm -f /run/device/installed.bin ;;
    NeedsArtifactReboot) echo No ;;
    SupportsRollback) echo Yes ;;
esac
END
    cat > mender.conf <<END
{"ServerURL": "$url", "TenantToken": "$credential", "ArtifactVerifyKey": "/run/device/trusted.pub",
 "Security": {"AuthPrivateKey": "/run/device/device.pem"}, "DBus": {"Enabled": false},
 "UpdatePollIntervalSeconds": 1, "InventoryPollIntervalSeconds": 600, "RetryPollIntervalSeconds": 1}
END
    # These two places are compiled in.
    mount -t overlay overlay -o ro,lowerdir=/run/device/etc:/etc /etc
    mount -t overlay overlay -o ro,lowerdir=/run/device/share:/usr/share /usr/share
}

# Its arguments are further options for SWUpdate's hawkBit client.
start() {
    local unprivileged=(setpriv --reuid nobody --regid nogroup --clear-groups --no-new-privs)
    if [ "$protocol" = hawkbit ]; then
        "${unprivileged[@]}" swupdate -v -f swupdate.cfg -B none -H lab:1.0 -k trusted.crt -p after-update \
            -u "-t DEFAULT -u $url -i $name -k $credential -p 1 -r 3 -w 1 $*" &
    else
        "${unprivileged[@]}" mender --config mender.conf --fallback-config none --data /run/device/data \
            --no-syslog daemon &
    fi
    client=$!
    echo "started the client $*"
}

stop() {
    # The client leads a process group, which has the processes that it has started.
    kill -KILL -- "-$client"
    wait "$client" || true
}

wipe() {
    rm -rf data tmp
    mkdir data tmp
    echo device_type=labdev > data/device_type
    chown -R nobody .
}

mount -t tmpfs tmpfs /run
mkdir /run/device
mount --no-canonicalize --bind . /run/device
cd /run/device
export PATH=/run/device/bin:$PATH TMPDIR=/run/device/tmp
program bin/reboot <<< 'echo "the client asked for a reboot"'
"set_up_$protocol"
mkfifo control
exec 3<> control
wipe
set -m
echo "the device is ready"

client=
while read -r word <&3; do
    case $word in
        start) [ -n "$client" ] || start ;;
        # SWUpdate reports success only when it is started again, and is told that the update works.
        confirm) stop; start -c 2 ;;
        go-back) stop; wipe; client=; rm installed.bin ;;
    esac
done
