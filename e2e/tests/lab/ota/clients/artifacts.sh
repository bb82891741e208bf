#!/bin/bash
# Usage: artifacts.sh hawkbit|mender
# Makes, in the current folder, keys, a payload, and an update for each of the conformance pack's inputs.
set -euo pipefail

for key in trusted stranger; do
    openssl req -x509 -newkey rsa:2048 -nodes -keyout $key.key -out $key.crt -subj /CN=$key \
        -addext keyUsage=digitalSignature -addext extendedKeyUsage=emailProtection
done
head -c 1M /dev/urandom > payload.bin
mkdir other
head -c 1M /dev/urandom > other/payload.bin

# Usage: swu NAME HARDWARE LISTED_PAYLOAD [KEY]
swu() {
    cat > sw-description <<END
software = { version = "2.0"; hardware-compatibility = [ "$2" ];
  files = ( { filename = "payload.bin"; type = "rawfile"; path = "/run/device/installed.bin";
              sha256 = "$(sha256sum < "$3" | cut -d ' ' -f 1)"; } ); };
END
    [ $# = 3 ] || openssl cms -sign -in sw-description -out sw-description.sig \
        -signer "$4.crt" -inkey "$4.key" -outform DER -nosmimecap -binary
    printf '%s\n' sw-description ${4:+sw-description.sig} payload.bin | cpio -o -H crc > "$1.swu"
}

# Usage: module_image NAME HARDWARE PAYLOAD [KEY]
module_image() {
    mender-artifact write module-image -T labfile -t "$2" -n release-2 -f "$3" --compression gzip \
        ${4:+-k "$4.rsa"} -o "$1.mender"
}

if [ "$1" = hawkbit ]; then
    swu artifact 1.0 payload.bin trusted
    swu badly_signed 1.0 payload.bin stranger
    swu unsigned 1.0 payload.bin
    swu wrong_hardware 9.0 payload.bin trusted
    swu wrong_payload 1.0 other/payload.bin trusted
else
    # mender-artifact refuses PKCS#8.
    for key in trusted stranger; do
        openssl rsa -in $key.key -traditional -out $key.rsa
    done
    openssl pkey -in trusted.key -pubout -out trusted.pub
    module_image artifact labdev payload.bin trusted
    module_image badly_signed labdev payload.bin stranger
    module_image unsigned labdev payload.bin
    module_image wrong_hardware otherdev payload.bin trusted
    module_image other/other labdev other/payload.bin trusted
    tar -C other -xf artifact.mender
    tar -C other -xf other/other.mender data/0000.tar.gz
    tar -C other -cf wrong_payload.mender version manifest manifest.sig header.tar.gz data/0000.tar.gz
fi
