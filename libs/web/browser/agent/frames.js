// Sandboxed frames. Their origin is opaque, which is what keeps a unit from the agent's storage.
/* exported openFrame, prepareScriptFrame, takeScriptFrame */
/* global RELAY */

/** A frame that has loaded and stays silent this long shows the browser's error page. */
var GREETING_PATIENCE_MS = 2000;

/** @type {ReturnType<typeof openFrame> | null} */
var spareFrame = null;

/** Loads `url`, again if the relay is away, until the runtime in it has handed over its port.
 * @param {string} url */
function openFrame(url) {
  /** @type {HTMLIFrameElement} */
  var element;
  /** @type {MessagePort | null} */
  var port = null;
  var retry = 0;
  var loadPatience = GREETING_PATIENCE_MS;
  /** @type {{onReady: (port: MessagePort) => void, onLeft: () => void, background: string} | null} */
  var user = null;

  function load() {
    var loads = 0;
    if (element) document.body.removeChild(element);
    element = document.createElement("iframe");
    element.className = "relaylab-frame";
    element.style.visibility = "hidden";
    element.setAttribute("sandbox", "allow-scripts allow-forms");
    element.setAttribute("allow", "autoplay *; fullscreen *");
    element.src = url;
    element.onload = function () {
      clearTimeout(retry);
      if (!port) retry = setTimeout(load, GREETING_PATIENCE_MS);
      if (++loads > 1 && port && user) user.onLeft();
    };
    document.body.appendChild(element);
    // A document that is cut short may never say that it has loaded.
    retry = setTimeout(load, (loadPatience = Math.min(2 * loadPatience, 60000)));
  }

  function focus() {
    element.focus();
    /** @type {Window} */ (element.contentWindow).focus();
  }

  function handOver() {
    if (!port || !user) return;
    element.style.visibility = "";
    element.style.background = user.background;
    user.onReady(port);
    focus();
  }

  /** @param {MessageEvent} event */
  function onGreeting(event) {
    if (port || event.source !== element.contentWindow || event.data !== "relaylab") return;
    clearTimeout(retry);
    port = event.ports[0];
    handOver();
  }

  addEventListener("message", onGreeting);
  load();
  return {
    focus: focus,
    /** @param {string} background @param {(port: MessagePort) => void} onReady @param {() => void} onLeft */
    use: function (background, onReady, onLeft) {
      user = { background: background, onReady: onReady, onLeft: onLeft };
      handOver();
    },
    remove: function () {
      clearTimeout(retry);
      removeEventListener("message", onGreeting);
      if (port) port.close();
      document.body.removeChild(element);
    }
  };
}

/** Loading a frame takes longer than most units, so it is done while the agent waits for the relay. */
function prepareScriptFrame() {
  spareFrame = spareFrame || openFrame(RELAY + "unit.html");
  return spareFrame;
}

function takeScriptFrame() {
  var frame = prepareScriptFrame();
  spareFrame = null;
  return frame;
}
