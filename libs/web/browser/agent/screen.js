// What the device shows while no test draws on it. All of it is set as text.
/* exported buildScreen, showScreen, showPairing, showOutage, showNotice, showIdentity, showProgress */
/* global RELAY, STYLE */

/** @type {Record<string, HTMLElement>} */
var parts = {};

/** @param {HTMLElement} parent @param {string} name @param {string} [tag] */
function addPart(parent, name, tag) {
  parts[name] = parent.appendChild(document.createElement(tag || "div"));
  parts[name].id = "relaylab-" + name;
  return parts[name];
}

function buildScreen() {
  addPart(document.body, "style", "style").textContent = STYLE;
  var root = addPart(document.body, "screen");
  addPart(root, "brand").textContent = "Relaylab";
  var middle = addPart(addPart(root, "table"), "middle");
  addPart(middle, "qr", "img").setAttribute("alt", "QR code of the page that approves this device");
  ["state", "title", "code", "text", "command", "bar", "counts", "notice"].forEach(function (name) {
    addPart(middle, name);
  });
  addPart(parts.bar, "done");
  addPart(root, "identity");
  addPart(root, "outage");
}

/** @param {string} kind @param {string} state @param {string} title @param {string} text @param {string} [command] */
function showScreen(kind, state, title, text, command) {
  parts.screen.className = "relaylab-" + kind;
  parts.state.textContent = state;
  parts.title.textContent = title;
  parts.text.textContent = text;
  parts.command.textContent = command || "";
}

/** @param {string} code */
function showPairing(code) {
  var text = "Scan the QR code, enter this code in the dashboard, or run:";
  showScreen("pairing", "Waiting for approval", "Add this device to the lab", text, "harness devices approve " + code + " --name NAME");
  parts.code.textContent = code;
  parts.qr.setAttribute("src", RELAY + "pair/" + code + "/qr.svg");
}

/** @param {string} text Empty when the relay answers. */
function showOutage(text) {
  if (parts.outage.textContent === text) return;
  parts.outage.textContent = text;
  parts.table.className = text ? "relaylab-offline" : "";
}

/** @param {string} text */
function showNotice(text) {
  parts.notice.textContent = text;
}

/** @param {Facts} facts */
function showIdentity(facts) {
  var about = [facts.platform, facts.engine + " " + facts.engine_version, facts.screen_width + " \u00d7 " + facts.screen_height];
  parts.identity.textContent = about.concat("agent " + facts.agent_version).join(" \u00b7 ");
}

/** @param {number} share @param {Record<string, number>} counts */
function showProgress(share, counts) {
  parts.done.style.width = share * 100 + "%";
  var words = Object.keys(counts).map(function (status) {
    return counts[status] + " " + status.replace("_", " ");
  });
  parts.counts.textContent = words.join(" \u00b7 ");
}
