# shellcheck shell=sh disable=SC1091
# Prints a device's facts, under the names that an agent on it would use, with tools that BusyBox and Toybox have.
exec 2>/dev/null
machine=$(uname -m)
case $machine in
    arm64) machine=aarch64 ;;
    arm*) machine=arm ;;
    i?86) machine=x86 ;;
    amd64) machine=x86_64 ;;
esac
echo "arch=$machine"
echo "kernel=$(uname -r)"
echo "hostname=$(uname -n)"
echo "cpus=$(nproc)"
while read -r key kib _; do
    [ "$key" != MemTotal: ] || echo "mem_mb=$((kib / 1024))"
done </proc/meminfo
if api=$(getprop ro.build.version.sdk) && [ -n "$api" ]; then
    echo os=android
    echo "android_api=$api"
    echo "model=$(getprop ro.product.model)"
else
    echo "os=$(uname -s | tr '[:upper:]' '[:lower:]')"
    echo "distro=$(. /etc/os-release && echo "$ID")"
    echo "model=$(tr -d '\0' </proc/device-tree/model)"
fi
