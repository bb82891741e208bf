/** @param {string} text @param {string} family */
function draw(text, family) {
  var canvas = document.createElement("canvas");
  var context = canvas.getContext("2d");
  context.font = "40px " + family;
  context.fillText(text, 10, 60);
  return { width: context.measureText(text).width, picture: canvas.toDataURL() };
}

test("sans-serif is proportional", function () {
  assert.ok(draw("iiii", "sans-serif").width < draw("WWWW", "sans-serif").width);
});

test("monospace has one width", function () {
  assert.strictEqual(draw("iiii", "monospace").width, draw("WWWW", "monospace").width);
});

// Missing glyphs are all drawn as one box, or not at all.
[["accented Latin", "\u00e9", "\u0142"], ["Greek", "\u03bb", "\u03a9"], ["Cyrillic", "\u0416", "\u044f"]].forEach(function (sample) {
  test("has glyphs for " + sample[0], function () {
    var missing = draw("\udbff\udffd", "sans-serif").picture;
    var first = draw(sample[1], "sans-serif").picture;
    var second = draw(sample[2], "sans-serif").picture;
    assert.ok(first !== second && first !== missing && second !== missing, "a letter is drawn as a missing glyph");
  });
});
