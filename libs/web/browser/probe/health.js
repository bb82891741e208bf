// Signs that something is wrong with the app: exceptions, and trouble with the picture or with the focus's look.
/* exported loadException, watchHealth, takeSymptoms, presentSymptoms, mayBeBlack, isPlaying, awaitsPicture, mayYetHearOfRejection */
/* global aftermath, idOf, isAttached, isInSight, isOpaque, isShown, kindOf, now, related, select, share, threwInBackground, toList */

var SLOWEST_PICTURE_MS = 2500;
var LARGEST_UPSCALE = 4;
var LEAST_BLUR_PX = 2;
var MOST_SYMPTOMS = 20;
var LOOKS = ["outline", "border", "box-shadow", "background", "color", "opacity", "transform", "filter", "font-weight", "font-size",
  "text-decoration", "text-shadow", "visibility", "display", "content", "scale", "translate", "padding", "fill", "stroke"];

/** @type {Symptom[]} */
var symptoms = [];
/** Messages of exceptions that no input caused.
 * @type {Record<string, boolean>} */
var ownExceptions = Object.create(null);

/** The first exception before any input.
 * @type {string | null} */
var loadException = null;

/** @param {string} kind @param {string} detail */
function addSymptom(kind, detail) {
  if (symptoms.length < MOST_SYMPTOMS) symptoms.push({ kind: kind, detail: detail });
}

function takeSymptoms() {
  return symptoms.splice(0, symptoms.length);
}

/** @param {string} message @param {string} place */
function onException(message, place) {
  if (!aftermath.number && !loadException) loadException = message + place;
  if (!aftermath.number || threwInBackground) ownExceptions[message] = true;
  if (!ownExceptions[message]) addSymptom("exception", message + place);
}

var rejectionsAwaitedFor = 0;
var rejectionsHeardFor = 0;

/** A browser may tell of an unhandled rejection only after the next key. It queues a `toggle` event behind that news. */
function mayYetHearOfRejection() {
  var input = aftermath.number;
  if (window.PromiseRejectionEvent && rejectionsAwaitedFor !== input) {
    var marker = document.createElement("details");
    marker.ontoggle = function () {
      rejectionsHeardFor = input;
    };
    marker.open = true;
    rejectionsAwaitedFor = input;
  }
  return rejectionsHeardFor !== rejectionsAwaitedFor;
}

function watchHealth() {
  addEventListener("error", function (event) {
    if (event.message) onException(event.message, " (" + event.filename.replace(/[?#].*/, "").replace(/.*\//, "") + ":" + event.lineno + ")");
  });
  addEventListener("unhandledrejection", function (event) {
    // Browsers refuse or break off `play()` and `fetch` in the normal course of things.
    if (event.reason && !/^(Abort|NotAllowed)Error$/.test(event.reason.name)) onException("Unhandled rejection: " + event.reason, "");
  });
  addEventListener("playing", function (event) {
    var took = now() - aftermath.startedAt;
    var isAskedFor = aftermath.number > 0 && aftermath.arrow < 0 && !aftermath.hasShownPicture;
    if (/** @type {Element} */ (event.target).localName !== "video") return;
    aftermath.hasShownPicture = true;
    if (isAskedFor && took > SLOWEST_PICTURE_MS) addSymptom("delayed-picture", "the video began " + took + " ms after the key");
  }, true);
}

function videos() {
  return /** @type {HTMLVideoElement[]} */ (select("video"));
}

/** @param {HTMLMediaElement} media */
function plays(media) {
  return !media.paused && !media.ended && media.readyState >= 2;
}

function isPlaying() {
  return videos().some(plays);
}

function awaitsPicture() {
  return videos().some(function (video) {
    return video.readyState < 2 && !video.error && isInSight(video);
  });
}

/** @param {Element} element */
function blurOf(element) {
  for (var outer = /** @type {Element | null} */ (element); outer; outer = outer.parentElement) {
    var style = getComputedStyle(outer);
    var blur = /blur\(([\d.]+)px/.exec(style.filter || style.getPropertyValue("-webkit-filter") || "");
    if (blur && Number(blur[1]) >= LEAST_BLUR_PX) return "is blurred by " + blur[1] + " px";
  }
  return null;
}

/** @param {HTMLVideoElement} video @returns {Symptom | null} */
function pictureSymptom(video) {
  var name = "the video " + idOf(video) + " ";
  if (!plays(video)) {
    var isLate = !video.paused && !video.error && isInSight(video);
    return isLate ? { kind: "delayed-picture", detail: name + "has no picture yet" } : null;
  }
  if (!video.videoWidth || !isInSight(video)) {
    var isSilent = video.muted || !video.volume || /** @type {any} */ (video).webkitAudioDecodedByteCount === 0;
    return isSilent ? null : { kind: "sound-without-picture", detail: name + (video.videoWidth ? "plays out of sight" : "plays only sound") };
  }
  // A quiet one may be a backdrop, blurred by design.
  if (video.muted && video.loop) return null;
  var box = video.getBoundingClientRect();
  var upscale = Math.min(box.width / video.videoWidth, box.height / video.videoHeight);
  var blur = upscale > LARGEST_UPSCALE ? "is " + video.videoWidth + " pixels wide, and drawn " + Math.round(upscale) + " times as large" : blurOf(video);
  return blur ? { kind: "blurry-picture", detail: name + blur } : null;
}

/** @param {Element} element */
function lookOf(element) {
  var parts = [element, element.parentElement].concat(toList(element.querySelectorAll("*")).slice(0, 10));
  return parts.map(function (part) {
    return part && [null, "::before", "::after"].map(function (pseudo) {
      var style = getComputedStyle(part, pseudo);
      if (pseudo && style.content === "none") return "";
      return LOOKS.map(function (name) {
        return name === "outline" && style.outlineStyle === "none" ? "" : style.getPropertyValue(name);
      });
    });
  }).join();
}

/** Whether an arrow moved the focus to a view that looks just like the one that it left, and nothing else changed.
 * @param {Element} focus */
function isUnmarked(focus) {
  var left = aftermath.focusBefore;
  if (!left || left === focus || !isAttached(left) || aftermath.arrow < 0 || !document.hasFocus()) return false;
  var isAlone = !aftermath.added.length && aftermath.attributes.every(function (change) {
    return change.element === focus || change.element === left || change.name === "tabindex" || change.before === change.element.getAttribute(change.name);
  });
  var isMoving = document.getAnimations && document.getAnimations().length > 0;
  var isSameSize = Math.abs(focus.clientWidth - left.clientWidth) + Math.abs(focus.clientHeight - left.clientHeight) < 2;
  return isAlone && !isMoving && isSameSize && !/^(input|textarea)$/.test(focus.localName) && kindOf(left) === kindOf(focus) && lookOf(left) === lookOf(focus);
}

/** @param {Element | null} focus */
function presentSymptoms(focus) {
  var found = videos().map(pictureSymptom);
  var blur = focus && blurOf(focus);
  if (focus && blur) found.push({ kind: "blurry-picture", detail: "the focused view " + blur });
  // Players hide their controls, with the focus on one.
  if (focus && !isPlaying() && !isInSight(focus)) found.push({ kind: "invisible-focus", detail: idOf(focus) + " has the focus out of sight" });
  else if (focus && isUnmarked(focus)) found.push({ kind: "invisible-focus", detail: idOf(focus) + " looks the same with the focus as without" });
  return /** @type {Symptom[]} */ (found.filter(Boolean));
}

/** Whether a screenshot could show a black screen. Screenshots are slow, and this is not.
 * @param {Element | null} focus */
function mayBeBlack(focus) {
  var touched = aftermath.added.concat(aftermath.attributes.map(function (change) {
    return change.element;
  }));
  var known = focus || aftermath.focusBefore;
  return !known || !isInSight(known) || touched.some(function (element) {
    if (!isAttached(element) || share(element) < 0.8 || !isShown(element)) return false;
    return known && related(element, known) ? /brightness|contrast/.test(getComputedStyle(element).filter) : isOpaque(element) || element.localName === "canvas";
  });
}
