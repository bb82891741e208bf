/* global showPicture */

test("colour bars", function (t) {
  return t.ask(showPicture("bars"));
});

test("grey steps", function (t) {
  return t.ask(showPicture("greys"));
});

test("edges and shape", function (t) {
  return t.ask(showPicture("edges"));
});
