// ES5 only, so that the oldest engines can take it. The cases are those that ports and soft-float builds get wrong.

test("floating point rounds as IEEE 754 says", function () {
  assert.strictEqual(0.1 + 0.2, 0.30000000000000004);
  assert.strictEqual(Math.pow(2, 53) + 1, Math.pow(2, 53));
  assert.strictEqual(5e-324 / 2, 0);
  assert.strictEqual(Math.round(-2.5), -2);
  assert.strictEqual((1234.5678).toFixed(2), "1234.57");
  assert.ok(Math.abs(Math.sin(Math.PI / 6) - 0.5) < 1e-15);
});

test("integers wrap at 32 bits", function () {
  assert.strictEqual((0x7fffffff + 1) | 0, -0x80000000);
  assert.strictEqual(-1 >>> 0, 0xffffffff);
  assert.strictEqual(-7 % 3, -1);
  assert.strictEqual(parseInt("ff", 16), 255);
});

test("text keeps every script", function () {
  var text = "naïve Привет 日本語 😀";
  assert.strictEqual(text.length, 19);
  assert.strictEqual(decodeURIComponent(encodeURIComponent(text)), text);
  assert.strictEqual("straße".toUpperCase(), "STRASSE");
});

test("regular expressions capture and replace", function () {
  assert.strictEqual("2027-01-02".replace(/(\d+)-(\d+)-(\d+)/, "$3.$2.$1"), "02.01.2027");
  assert.deepStrictEqual("a, b;c".split(/[,;]\s*/), ["a", "b", "c"]);
});

test("JSON survives a round trip", function () {
  var value = { list: [1, -0.5, 1e21, null, true], text: 'quote " line \n nul \u0000', nested: { empty: {} } };
  assert.deepStrictEqual(JSON.parse(JSON.stringify(value)), value);
  assert.throws(function () {
    JSON.parse("{broken");
  }, SyntaxError);
});

test("a large array sorts", function () {
  var numbers = [];
  for (var i = 0; i < 10007; i++) numbers.push((i * 7919) % 10007);
  numbers.sort(function (a, b) {
    return a - b;
  });
  assert.ok(numbers.every(function (number, index) {
    return number === index;
  }));
});

test("endless recursion is an exception, not a crash", function () {
  function recurse(depth) {
    return recurse(depth + 1) + 1;
  }
  assert.throws(function () {
    recurse(0);
  });
});
