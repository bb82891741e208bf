# The device has the new version if it has reported success, and otherwise the old one.
: "${is_old:?give this test --set is_old=COMMAND}" "${is_new:?give this test --set is_new=COMMAND}"
if [ "${RELAYLAB_OTA_REPORT:-}" = success ]; then
    exec sh -c "$is_new"
fi
exec sh -c "$is_old"
