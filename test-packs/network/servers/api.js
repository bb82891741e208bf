// Hands out a token, and accepts each one once.
var issued = {};
var count = 0;

onRequest(function (request) {
  if (request.path === "/token") {
    issued["Bearer token-" + ++count] = true;
    return { body: "token-" + count };
  }
  var isValid = issued[request.headers.authorization] === true;
  delete issued[request.headers.authorization];
  return { status: isValid ? 200 : 401 };
});
