// Switches in the address, for trying test tools:
//   ?fault=KIND      injects one of the faults below
//   ?layout=new      moves a row and a film, and drops a film
//   ?battery=SEED    opens the low-battery dialog at a moment that the seed picks
/* exported misbehaves, sabotagePlayer */
/* global SHELVES, byId, focused, layers, move, openLayer */

/** @param {string} name */
function parameter(name) {
  return (new RegExp("[?&]" + name + "=([^&]*)").exec(location.search) || [])[1];
}

var FAULT = parameter("fault");
var VICTIM = "home-paper-moons";

/** What each does in place of a key on a view.
 * @type {Record<string, [string, string, () => void]>} */
var KEY_FAULTS = {
  "halt": ["ok", VICTIM, function () {
    while (FAULT) continue;
  }],
  "reboot": ["ok", VICTIM, function () {
    location.reload();
  }],
  "black-screen": ["ok", VICTIM, function () {
    document.body.appendChild(document.createElement("section")).style.background = "#000";
  }],
  "exception": ["ok", VICTIM, function () {
    setTimeout(close, 0);
    throw new TypeError("the film has no stream");
  }],
  "dead-key": ["left", VICTIM, function () {}],
  "wrong-key": ["left", VICTIM, function () {
    move(1, 0);
  }],
  "lost-focus": ["right", "home-ember", function () {
    focused.classList.remove("focused");
  }],
  "invisible-focus": ["right", "home-the-long-thaw", function () {
    byId("home-ember").style.marginLeft = "100vw";
    move(1, 0);
  }],
  "unreachable-view": ["right", "home-the-long-thaw", function () {}]
};

/** Whether a fault has taken the key.
 * @param {string} key */
function misbehaves(key) {
  var fault = KEY_FAULTS[FAULT];
  if (FAULT === "focus-trap" && /^(ok|back)$/.test(key)) return layers.length > 0 && /^(stay|exit)$/.test(focused.id);
  if (!fault || fault[0] !== key || fault[1] !== focused.id) return false;
  fault[2]();
  return true;
}

/** @param {HTMLVideoElement} video @param {(file: string) => void} start */
function sabotagePlayer(video, start) {
  video.style.opacity = FAULT === "sound-without-picture" ? "0" : "";
  if (FAULT === "delayed-picture") setTimeout(start.bind(null, "clip.webm"), 3200);
  else start(FAULT === "blurry-picture" ? "clip-small.webm" : "clip.webm");
}

if (parameter("layout") === "new") {
  SHELVES.home = [SHELVES.home[0], SHELVES.home[2], SHELVES.home[1]];
  SHELVES.home[0].films = ["Night Ferry", "Paper Moons", "Salt Road", "Ember"];
}

if (parameter("battery")) {
  var chance = (Number(parameter("battery")) * 2654435761) % 4294967296;
  var keysLeft = 1 + (chance % 11);
  // It comes as a platform's would: unannounced, some milliseconds after a key.
  var platform = new Worker(URL.createObjectURL(new Blob(["onmessage = function (m) { setTimeout(postMessage, m.data, 0); }"])));
  platform.onmessage = function () {
    openLayer("low-battery");
  };
  addEventListener("keyup", function () {
    if (--keysLeft === 0) platform.postMessage((chance >>> 8) % 12);
  });
}
