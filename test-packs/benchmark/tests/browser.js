/* global document, requestAnimationFrame */

function rowOfTiles(count) {
  var row = document.createElement("div");
  for (var i = 0; i < count; i++) {
    var tile = document.createElement("div");
    tile.style.cssText = "display:inline-block;width:8%;height:60px;margin:4px;background:#357;color:#fff";
    tile.textContent = "Tile " + i;
    row.appendChild(tile);
  }
  return document.body.appendChild(row);
}

bench("build and lay out 200 tiles", function () {
  var row = rowOfTiles(200);
  assert.ok(row.offsetHeight > 0);
  document.body.removeChild(row);
});

test("scroll 200 tiles", function (t, done) {
  var row = rowOfTiles(200);
  var frames = 0;
  var samples = 0;
  var since = null;
  requestAnimationFrame(function draw(now) {
    row.style.webkitTransform = row.style.transform = "translateY(" + -(frames++ % 200) + "px)";
    if (since !== null && now - since >= 250) {
      t.measure("frame rate", (frames * 1000) / (now - since), "fps");
      samples++;
      since = null;
    }
    if (since === null) {
      since = now;
      frames = 0;
    }
    if (samples < 8) return requestAnimationFrame(draw);
    document.body.removeChild(row);
    done();
  });
});
