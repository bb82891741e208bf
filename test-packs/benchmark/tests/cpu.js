// Each function checks its own answer, so that no engine can leave the work out.

bench("sieve of 20,000", function () {
  var isComposite = [];
  var primes = 0;
  for (var n = 2; n < 20000; n++) {
    if (isComposite[n]) continue;
    primes++;
    for (var multiple = n * n; multiple < 20000; multiple += n) isComposite[multiple] = true;
  }
  assert.strictEqual(primes, 2262);
});

bench("floating point", function () {
  var sum = 0;
  for (var i = 1; i <= 10000; i++) sum += Math.sin(i) * Math.sin(i) + Math.cos(i) * Math.cos(i);
  assert.strictEqual(Math.round(sum), 10000);
});

bench("sort 2,000 titles", function () {
  var titles = [];
  for (var i = 0; i < 2003; i++) titles.push("Title " + ((i * 7919) % 2003));
  assert.strictEqual(titles.sort()[0], "Title 0");
});
