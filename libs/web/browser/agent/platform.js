// What the device says about itself, and what its platform needs before it shows a page or passes on keys.
/* exported gatherFacts, preparePlatform, keepScreenOn */
/* global VERSION */

/** The first match wins; a group is the version.
 * @type {Record<string, RegExp>} */
var PLATFORMS = {
  tizen: /Tizen[ /]?([\d.]*)/,
  webos: /web[0o]s|NetCast/i,
  hbbtv: /HbbTV\/([\d.]+)/,
  android: /Android ?([\d.]*)/,
  ios: /(?:iPhone|iPad|iPod).*? OS ([\d_]+)/,
  windows: /Windows/,
  macos: /Macintosh/,
  linux: /Linux|X11/
};
/** @type {Record<string, RegExp>} */
var ENGINES = { chromium: /Chr[o0]me\/(\d+)/, gecko: /Firefox\/(\d+)/, presto: /Presto\/(\d+)/, webkit: /WebKit\/(\d+)/ };
/** @type {Record<string, string>} */
var CODECS = {
  h264: "video/mp4;avc1.42E01E",
  hevc: "video/mp4;hvc1.1.6.L93.B0",
  vp9: "video/webm;vp9",
  av1: "video/mp4;av01.0.04M.08",
  aac: "audio/mp4;mp4a.40.2",
  ac3: "audio/mp4;ac-3",
  eac3: "audio/mp4;ec-3",
  opus: "audio/webm;opus"
};

/** @param {Record<string, RegExp>} patterns @returns {string[]} The name and the version. */
function recognise(patterns) {
  for (var name in patterns) {
    var match = patterns[name].exec(navigator.userAgent);
    if (match) return [name, (match[1] || "").replace(/_/g, ".")];
  }
  return ["unknown", ""];
}

function gatherFacts() {
  var platform = recognise(PLATFORMS);
  var engine = recognise(ENGINES);
  // An iPad calls itself a Mac.
  if (platform[0] === "macos" && navigator.maxTouchPoints > 1) platform[0] = "ios";
  /** @type {Facts} */
  var facts = {
    browser: true,
    platform: platform[0],
    engine: engine[0],
    engine_version: Number(engine[1]),
    user_agent: navigator.userAgent,
    hbbtv: PLATFORMS.hbbtv.test(navigator.userAgent),
    screen_width: screen.width,
    screen_height: screen.height,
    pixel_ratio: window.devicePixelRatio || 1,
    media_source: "MediaSource" in window,
    secure_context: "isSecureContext" in window ? isSecureContext : location.protocol === "https:",
    agent_version: VERSION
  };
  if (platform[1]) facts.platform_version = platform[1];
  var video = document.createElement("video");
  for (var codec in CODECS) {
    facts["codec_" + codec] = Boolean(video.canPlayType && video.canPlayType(CODECS[codec].replace(/;(.*)/, '; codecs="$1"')));
  }
  return facts;
}

function preparePlatform() {
  var tizen = /** @type {any} */ (window).tizen;
  try {
    if (tizen) {
      tizen.tvinputdevice.getSupportedKeys().forEach(function (/** @type {{name: string}} */ key) {
        if (/^(Color|Media|\d)/.test(key.name)) tizen.tvinputdevice.registerKey(key.name);
      });
    } else if (PLATFORMS.hbbtv.test(navigator.userAgent)) {
      var manager = /** @type {any} */ (document.createElement("object"));
      manager.type = "application/oipfApplicationManager";
      var application = document.body.appendChild(manager).getOwnerApplication(document);
      application.show();
      // Colours, navigation, playback and digits.
      application.privateData.keyset.setValue(0x13f);
    }
  } catch (notAllowed) {
    // The page is not a packaged or broadcast app, and gets the keys that any page gets.
  }
}

function keepScreenOn() {
  var wakeLock = /** @type {any} */ (navigator).wakeLock;
  if (wakeLock) wakeLock.request("screen").then(null, function () {});
}
