// data/large.txt has 1,024 lines of 4,096 bytes, each starting with its own number.
test("a 4 MiB file arrives whole", function (t) {
  var text = t.readText("data/large.txt");
  assert.strictEqual(text.length, 4 * 1024 * 1024);
  var filler = text.slice(8, 4096);
  assert.match(filler, /^ the quick brown fox[ a-z]+\n$/);
  for (var line = 0; line < 1024; line++) {
    assert.strictEqual(Number(text.substr(line * 4096, 8)), line);
    assert.ok(text.substr(line * 4096 + 8, 4088) === filler, "line " + line + " is damaged");
  }
});
