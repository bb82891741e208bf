bench("make 5,000 objects", function () {
  var tiles = [];
  for (var i = 0; i < 5000; i++) tiles.push({ id: i, position: [i, i] });
  assert.strictEqual(tiles[4999].position[1], 4999);
});

var frame = new Uint8Array(1920 * 1080 * 4);
var copy = new Uint8Array(frame.length);

bench("copy a full HD frame", function () {
  frame[frame.length - 1]++;
  copy.set(frame);
  assert.strictEqual(copy[copy.length - 1], frame[frame.length - 1]);
});
