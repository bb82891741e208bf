/* global operation, Promise */
operation("pass on", function (t, values) {
  if (!values.passes) Promise.reject(new Error("astray"));
  return t.fetch(t.server("web").url + values.path).then(function (response) {
    return t.send("device", "body", response.body);
  });
});
