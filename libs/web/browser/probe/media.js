// A media element tells of a change in a later task, which a driver's question may overtake.
/* exported trackMedia */
/* global aftermath, hold, isInBackground, later, setBackground, unschedule, SOON_MS */

/** Keeps the app from counting as settled until the event has come.
 * @param {HTMLMediaElement} media @param {string} name */
function awaitMediaEvent(media, name) {
  var release = hold();
  // A new source drops the events that are queued.
  var names = [name, "emptied"];
  var patience = later(end, SOON_MS);

  function end() {
    unschedule(patience);
    names.forEach(function (awaited) {
      media.removeEventListener(awaited, end);
    });
    release();
  }
  names.forEach(function (awaited) {
    media.addEventListener(awaited, end);
  });
  if (!isInBackground) aftermath.hasChanged = true;
}

/** @param {string} member A method or a settable property. @param {string} name The event that tells of its effect.
 * @param {(media: HTMLMediaElement) => unknown} state */
function trackMediaMember(member, name, state) {
  var description = /** @type {any} */ (Object.getOwnPropertyDescriptor(HTMLMediaElement.prototype, member));
  // Old engines keep properties on each element.
  if (!description || !description.configurable) return;
  var part = description.set ? "set" : "value";
  var own = description[part];
  /** @this {HTMLMediaElement} */
  description[part] = function () {
    var before = state(this);
    own.apply(this, arguments);
    if (state(this) !== before) awaitMediaEvent(this, name);
  };
  Object.defineProperty(HTMLMediaElement.prototype, member, description);
}

/** What a player draws as its film goes on is no answer to a key.
 * @param {Event} event */
function playInBackground(event) {
  var media = /** @type {EventTarget} */ (event.target);
  // For an app that stops the event on its way.
  var fallback = later(end, 0);

  function end() {
    unschedule(fallback);
    media.removeEventListener("timeupdate", end);
    setBackground(false);
  }
  setBackground(true);
  media.addEventListener("timeupdate", end);
}

function trackMedia() {
  addEventListener("timeupdate", playInBackground, true);
  var seeks = 0;
  // Each seek counts, even one to where the last is going.
  trackMediaMember("currentTime", "seeking", function (media) {
    return media.seeking ? ++seeks : 0;
  });
  trackMediaMember("pause", "pause", function (media) {
    return media.paused;
  });
  ["volume", "muted"].forEach(function (member) {
    trackMediaMember(member, "volumechange", function (media) {
      return media.volume + " " + media.muted;
    });
  });
}
