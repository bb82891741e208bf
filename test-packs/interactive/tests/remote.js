// Each key has its label, its name on HbbTV, and its codes on Tizen, webOS, Fire TV and keyboards.
var GROUPS = {
  "arrows, OK and Back": [["Left", "LEFT", 37], ["Up", "UP", 38], ["Right", "RIGHT", 39], ["Down", "DOWN", 40], ["OK", "ENTER", 13], ["Back", "BACK", 10009, 461, 8]],
  "colour keys": [["Red", "RED", 403], ["Green", "GREEN", 404], ["Yellow", "YELLOW", 405], ["Blue", "BLUE", 406]],
  "playback keys": [["Play", "PLAY", 415, 179, 10252], ["Pause", "PAUSE", 19, 179, 10252], ["Stop", "STOP", 413, 178], ["Rewind", "REWIND", 412, 227], ["Forward", "FAST_FWD", 417, 228]],
  digits: "1234567890".split("").map(function (digit) {
    return [digit, digit, digit.charCodeAt(0)];
  })
};

/** @param {string} text @param {string} style */
function add(text, style) {
  var element = document.body.appendChild(document.createElement("div"));
  element.textContent = text;
  element.style.cssText = style;
  return element;
}

Object.keys(GROUPS).forEach(function (group) {
  test(group, function (t) {
    document.body.style.cssText = "margin: 0; padding: 18vh 8% 0; color: #e5e9f0; text-align: center";
    add("Press each key: " + group, "margin-bottom: 1em; font-size: 1.5em; font-weight: 700");
    var keys = GROUPS[group].map(function (key) {
      var tile = add(key[0], "display: inline-block; width: 5em; margin: .4em; padding: 1.2em 0; border-radius: .4em; background: #2d3442");
      return { label: key[0], codes: key.slice(2).concat(window.KeyEvent && window.KeyEvent["VK_" + key[1]]), tile: tile };
    });
    var last = add("", "margin-top: 1em; color: #9aa5b7");
    document.onkeydown = function (event) {
      event.preventDefault();
      last.textContent = "Last key code: " + event.keyCode;
      t.log("key code", event.keyCode);
      keys = keys.filter(function (key) {
        if (key.codes.indexOf(event.keyCode) < 0) return true;
        key.tile.style.background = "#1f8a4c";
        return false;
      });
    };
    return t.ask("instructions/keys.html", "This test is for the " + group + ".").then(function () {
      var missing = keys.map(function (key) {
        return key.label;
      });
      assert.ok(!missing.length, "these keys never arrived: " + missing.join(", "));
    });
  });
});
