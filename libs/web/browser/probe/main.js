// The probe: runs first in the app's page, and answers a driver's requests about it.
/* exported startProbe, setup */
/* global aftermath, announced, answerProbe, arrowClues, awaitsPicture, beginAftermath, currentScreen, declaredViews, findFocus,
   hasChanged, hasClosed, hasSettled, idOf, isBusy, isHopping, isInSight, isObscured, isPlaying, lastFocus, later, listenFor,
   listensToAnimations, loadException, markers, matches, mayBeBlack, mayYetHearOfRejection, noteChanges, noteOf, now, openWork,
   presentSymptoms, rememberKind, setBattery, takeMisreading, takeSymptoms, takeWayOut, tamePlatform, toList, trackMedia,
   trackWork, unschedule, viewOf, watchChanges, watchFocus, watchHealth */

var LONGEST_ANIMATION_MS = 1000;
/** Smooth scrolling starts some frames late, and tells nobody when it ends. */
var SCROLL_QUIET_MS = 150;
var KEY_PATIENCE_MS = 30;

/** @type {Setup} */
var setup = { events: [] };
/** From before an app replaces it.
 * @type {any} */
var OwnPromise = /** @type {any} */ (window).Promise;
var documentId = String(Math.random());
/** @type {string[]} */
var guards = [];
var refused = 0;
var isHoldingBack = false;
var scrolledAt = 0;
var wasObserved = true;
/** Since the last answer. */
var releases = 0;
/** @type {(() => void) | null} */
var onRelease = null;

/** @param {number} arrow */
function beginInput(arrow) {
  // The characters of a text are one input.
  var hasTyped = !wasObserved && (noteChanges(), hasChanged());
  beginAftermath(arrow, lastFocus);
  aftermath.hasChanged = hasTyped;
  wasObserved = false;
  aftermath.hasShownPicture = isPlaying();
}

/** A dialog may open between the driver's last look and its key. Only here can the two be put in order.
 * @param {KeyboardEvent} event */
function onKey(event) {
  if (event.type === "keydown") {
    isHoldingBack = refused > 0 || (guards.length > 0 && guards.indexOf(currentScreen()) >= 0);
    if (isHoldingBack) refused++;
    else beginInput(event.keyCode >= 37 && event.keyCode <= 40 ? event.keyCode - 37 : -1);
  }
  if (event.type === "keyup" && event.isTrusted) releases++;
  if (!isHoldingBack) return openWork();
  event.preventDefault();
  event.stopImmediatePropagation();
}

function shortAnimations() {
  return (document.getAnimations ? document.getAnimations() : []).filter(function (animation) {
    var end = Number(animation.effect && animation.effect.getComputedTiming().endTime);
    return animation.playState === "running" && end - Number(animation.currentTime) <= LONGEST_ANIMATION_MS;
  });
}

/** @param {Query} query */
function isStillMoving(query) {
  if (query.with_clues && aftermath.arrow < 0 && mayYetHearOfRejection()) return true;
  var animations = query.with_clues || listensToAnimations || aftermath.arrow < 0 ? shortAnimations() : [];
  // The explorer wants the state at the end of each, and has thousands to get through.
  if (query.with_clues) {
    animations.forEach(function (animation) {
      animation.finish();
    });
    // An app hears of the end in the next frame.
    if (animations.length && listensToAnimations) requestAnimationFrame(function () {});
  }
  if (animations.length) return true;
  var focus = findFocus();
  if (typeof focus === "string" || (focus && (!query.with_clues || isInSight(focus)))) return false;
  return (focus !== null && now() - Math.max(scrolledAt, aftermath.startedAt) < SCROLL_QUIET_MS) || shortAnimations().length > 0 ||
    toList(document.images).some(function (image) {
      // Apps show a row once its pictures are there. One that hangs is waited for once.
      if (now() - aftermath.startedAt > LONGEST_ANIMATION_MS) noteOf(image).isGivenUp = true;
      return !image.complete && image.getAttribute("loading") !== "lazy" && !noteOf(image).isGivenUp;
    });
}

/** @param {Element | string | null} found */
function gatherClues(found) {
  var focus = typeof found === "string" ? null : found;
  var arrow = arrowClues(focus);
  var middle = found ? null : document.elementFromPoint(innerWidth / 2, innerHeight / 2);
  if (focus) rememberKind(focus);
  return {
    is_busy: isBusy() && !isPlaying(),
    is_suspect: (typeof found === "string" ? aftermath.arrow < 0 : mayBeBlack(focus)) || awaitsPicture() || presentSymptoms(focus).length > 0,
    was_misread: takeMisreading(),
    neighbour: arrow.neighbour,
    is_beside_neighbour: arrow.is_beside_neighbour,
    went_astray: arrow.went_astray,
    left_in_sight: Boolean(!found && aftermath.focusBefore && !isObscured(aftermath.focusBefore) && !isPlaying()),
    backdrop: middle ? idOf(middle) : "",
    way_out: takeWayOut()
  };
}

/** `null` until the app has settled.
 * @param {Query} query */
function observe(query) {
  var isPatient = query.wait === "patient" && !isPlaying();
  if (query.wait !== "no" && !hasSettled(isPatient, isStillMoving.bind(null, query))) return null;
  var focus = document.documentElement ? findFocus() : null;
  var load = /** @type {any} */ (performance.getEntriesByType && performance.getEntriesByType("navigation")[0]) || {};
  var answer = {
    observation: {
      screen: currentScreen(),
      focus: focus && viewOf(focus),
      events: Object.keys(announced),
      answers: query.probes.map(function (probe) {
        return answerProbe(probe, focus);
      }),
      refused: refused,
      has_changed: hasChanged(),
      is_gone: hasClosed || load.responseStatus >= 400 || !/^(https?|file|app):/.test(location.protocol),
      clues: query.with_clues ? gatherClues(focus) : {}
    },
    document: documentId,
    address: location.href.replace(/#.*/, ""),
    status: load.responseStatus || 0,
    was_reloaded: Boolean(performance.navigation) && performance.navigation.type === 1,
    is_on_link: Boolean(lastFocus && matches(lastFocus, "a[href]")),
    symptoms: takeSymptoms(),
    markers: markers
  };
  answer.observation.events.forEach(function (name) {
    delete announced[name];
  });
  refused = 0;
  wasObserved = true;
  return answer;
}

/** @type {Record<string, (request: ProbeRequest) => unknown>} */
var OPERATIONS = {
  observe: function (request) {
    guards = request.query.guards;
    return observe(request.query);
  },
  guard: function (request) {
    guards = request.query.guards;
    return true;
  },
  // For a change that no key brings.
  begin: function () {
    beginInput(-1);
    openWork();
    return true;
  },
  battery: function (request) {
    return setBattery(Number(request.level));
  },
  examine: function () {
    return { present: presentSymptoms(lastFocus), may_be_black: mayBeBlack(lastFocus), is_playing: isPlaying(), load_exception: loadException };
  },
  declare: function () {
    return declaredViews(lastFocus);
  },
  describe: function () {
    var codes = /** @type {any} */ (window).KeyEvent || {};
    /** @type {Record<string, number>} */
    var named = {};
    for (var name in codes) {
      if (/^VK_/.test(name)) named[name] = codes[name];
    }
    return { user_agent: navigator.userAgent, key_codes: named };
  }
};

/** Apps cut titles in the middle of an emoji, and half of a surrogate pair would make the whole answer invalid.
 * @param {string} _key @param {unknown} value */
function wellFormed(_key, value) {
  return typeof value !== "string" ? value : value.replace(/[\ud800-\udbff][\udc00-\udfff]|[\ud800-\udfff]/g, function (units) {
    return units.length === 2 ? units : "\ufffd";
  });
}

/** @param {ProbeRequest} request @returns {{value: unknown} | {error: string} | null} `null` means: ask again. */
function ask(request) {
  try {
    setup = request.setup;
    setup.events.forEach(listenFor);
    for (var token in setup.markers) {
      if (!(token in markers)) markers[token] = /** @type {Record<string, number>} */ (setup.markers)[token];
    }
    noteChanges();
    var value = OPERATIONS[request.operation](request);
    if (value !== null) releases = 0;
    return value === null ? null : JSON.parse(JSON.stringify({ value: value }, wellFormed));
  } catch (error) {
    return { error: String(wellFormed("", String(error))) };
  }
}

/** For a request that travels along with its keys, and may overtake them. It saves a round trip.
 * @param {ProbeRequest} request @param {number} keys */
function askAfterKeys(request, keys) {
  return new OwnPromise(function (/** @type {(answer: unknown) => void} */ resolve) {
    // Keys that go to a frame are never seen here.
    var patience = later(finish.bind(null, false), KEY_PATIENCE_MS);

    /** @param {boolean} haveCome */
    function finish(haveCome) {
      onRelease = null;
      unschedule(patience);
      resolve(haveCome ? ask(request) : null);
    }
    onRelease = function () {
      if (releases >= keys && !isHopping()) finish(true);
    };
    onRelease();
  });
}

/** @param {string[]} events Those that may come before the first request. */
function startProbe(events) {
  var page = /** @type {any} */ (window);
  if (page.relaylabProbe || top !== self) return null;
  Object.defineProperty(page, "relaylabProbe", { value: ask });
  Object.defineProperty(page, "relaylabProbeAfterKeys", { value: askAfterKeys });
  events.forEach(listenFor);
  ["keydown", "keypress", "keyup"].forEach(function (name) {
    addEventListener(name, /** @type {EventListener} */ (onKey), true);
  });
  addEventListener("scroll", function () {
    scrolledAt = now();
  }, true);
  watchChanges();
  watchFocus();
  watchHealth();
  tamePlatform();
  trackMedia();
  trackWork(function () {
    if (onRelease) onRelease();
  });
  return ask;
}
