#!/bin/sh
# Plays adb and the device's programs, by the name that it is called. Their output is in the form of recordings
# from real devices. The state is in $LAB/phone.
cd "$LAB/phone" || exit 1
focused() { [ "$(cat focus)" = "$1" ] && echo true || echo false; }
node() {
    printf '<node index="%s" text="%s" resource-id="%s" class="android.widget.%s" package="org.example.tv" content-desc="" checkable="false" checked="false" clickable="true" enabled="true" focusable="%s" focused="%s" scrollable="false" long-clickable="false" password="false" selected="false" bounds="[0,0][1920,1080]"' "$@"
}
case ${0##*/} in
    adb)
        [ "$2" = tv-1 ] || { echo "adb: device '$2' not found" >&2; exit 1; }
        exec sh -c "$(printf '%s' "$4" | sed 's|/data/local/tmp/||g')" ;;
    cmd) printf 'priority=0 preferredOrder=0 match=0x108000 specificIndex=-1 isDefault=false\norg.example.tv/.MainActivity\n' ;;
    am)
        echo 0 > focus
        echo org.example.tv/org.example.tv.MainActivity > window
        printf 'Stopping: org.example.tv\nStarting: Intent { cmp=%s }\nStatus: ok\nComplete\n' "$5" ;;
    input)
        case "$1 $2" in
            "keyevent 22") echo 1 > focus ;;
            "keyevent 21") echo 0 > focus ;;
            "keyevent 183") echo "Application Not Responding: org.example.tv" > window ;;
            "keyevent 184") touch restless ;;
            text*) printf '%s' "$2" | sed 's/%s/ /g' >> typed ;;
        esac ;;
    dumpsys)
        echo "$*" >> dumpsys.log
        printf '  mCurrentFocus=null\n  mCurrentFocus=Window{5c1e9d4 u0 %s}\n' "$(cat window)" ;;
    pidof) echo 4711 ;;
    screencap) printf '\211PNG' ;;
    uiautomator)
        [ -e restless ] && { echo "ERROR: could not get idle state."; exit 0; }
        {
            printf "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?><hierarchy rotation=\"0\">"
            node 0 "" org.example.tv:id/row FrameLayout true false; printf '>'
            node 0 "" org.example.tv:id/card LinearLayout true "$(focused 0)"; printf '>'
            node 0 "Tom &amp; Jerry" "" TextView false false; printf ' /></node>'
            node 1 "Search$([ -e typed ] && wc -c < typed)" org.example.tv:id/search Button true "$(focused 1)"; printf ' /></node></hierarchy>'
        } > "$2"
        echo "UI hierchary dumped to: $2" ;;
esac
