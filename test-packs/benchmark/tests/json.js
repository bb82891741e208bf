var catalogue = [];
for (var i = 0; i < 500; i++) {
  catalogue.push({ id: i, title: "Épisode " + i, rating: i / 100, genres: ["drama", "news"], art: { url: "/art/" + i + ".jpg", width: 1280 } });
}
var text = JSON.stringify(catalogue);

bench("parse a catalogue of 500", function () {
  assert.strictEqual(JSON.parse(text).length, 500);
});

bench("write a catalogue of 500", function () {
  assert.strictEqual(JSON.stringify(catalogue).length, text.length);
});
