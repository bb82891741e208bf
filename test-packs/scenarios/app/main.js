// Lantern: a small TV app, with a menu, rows, a search, a player and dialogs.
/* global SHELVES, byId, closeLayer, fillScreen, findFilms, focusMenu, focused, layers, misbehaves, move, openLayer,
   sabotagePlayer, screenNamed, showPanel */

/** @type {Record<number, string>} */
var KEYS = { 37: "left", 38: "up", 39: "right", 40: "down", 13: "ok", 27: "back", 461: "back", 10009: "back" };
/** @type {Record<string, number[]>} */
var DIRECTIONS = { left: [-1, 0], up: [0, -1], right: [1, 0], down: [0, 1] };
var SEARCH_DELAY_MS = 100;

var video = /** @type {HTMLVideoElement} */ (document.querySelector("video"));
var searchField = /** @type {HTMLInputElement} */ (byId("search"));
var searchTimer = 0;

/** @param {string} film */
function play(film) {
  byId("title").textContent = film;
  byId("pause").textContent = "Pause";
  openLayer("player");
  sabotagePlayer(video, function (file) {
    if (screenNamed("player").hidden) return;
    video.src = file;
    video.play();
  });
}

function select() {
  var opens = focused.getAttribute("data-opens");
  var state = focused.querySelector("b");
  if (opens) showPanel(opens);
  else if (state) state.textContent = state.textContent === "on" ? "off" : "on";
  else if (focused.classList.contains("tile")) play(focused.textContent || "");
  else if (focused.id === "restart") video.currentTime = 0;
  else if (focused.id === "exit") close();
  else if (focused.id === "stay" || focused.id === "dismiss") closeLayer();
  else if (focused.id === "pause") {
    if (video.paused) video.play();
    else video.pause();
    focused.textContent = video.paused ? "Play" : "Pause";
  }
}

function goBack() {
  if (layers.length) closeLayer();
  else if (focused.classList.contains("entry")) openLayer("leave");
  else focusMenu();
  if (screenNamed("player").hidden) video.pause();
}

addEventListener("keydown", function (event) {
  var key = KEYS[event.keyCode];
  if (!key) return;
  event.preventDefault();
  if (misbehaves(key)) return;
  if (key === "ok") select();
  else if (key === "back") goBack();
  else move(DIRECTIONS[key][0], DIRECTIONS[key][1]);
});

searchField.addEventListener("input", function () {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(function () {
    fillScreen(screenNamed("results"), findFilms(searchField.value));
    showPanel("results");
  }, SEARCH_DELAY_MS);
});

["online", "offline"].forEach(function (name) {
  addEventListener(name, function () {
    byId("offline").hidden = name === "online";
  });
});

document.addEventListener("visibilitychange", function () {
  if (!document.hidden || video.paused) return;
  video.pause();
  byId("pause").textContent = "Play";
});

var device = /** @type {any} */ (navigator);
if (device.getBattery) {
  device.getBattery().then(function (/** @type {EventTarget & {level: number}} */ battery) {
    battery.addEventListener("levelchange", function () {
      if (battery.level < 0.1) openLayer("low-battery");
    });
  });
}

function showTime() {
  byId("clock").textContent = new Date().toTimeString().slice(0, 5);
}
setInterval(showTime, 1000);
showTime();
fillScreen(screenNamed("home"), SHELVES.home);
fillScreen(screenNamed("library"), SHELVES.library);
focusMenu();
