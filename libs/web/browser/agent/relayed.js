// What a script asks of the relay. The agent asks for it, so that the frame never holds the credential.
/* exported relayOperations */
/* global randomId */

/** @param {Link} link @param {string} path The job's. @param {JobServers | null} servers
 * @returns {(isWanted: () => boolean) => Operations} */
function relayOperations(link, path, servers) {
  /** @param {string} resource @param {object} body @param {(value: unknown) => void} reply @param {() => boolean} mayRepeat */
  function send(resource, body, reply, mayRepeat) {
    link.call("POST", path + resource, JSON.stringify(body), function (answer) {
      reply({ value: answer });
    }, function (problem) {
      var isTheTestsMistake = problem.code === "invalid" || problem.code === "too_large";
      reply({ error: problem.message, code: isTheTestsMistake ? "usage" : "lab" });
    }, mayRepeat);
  }

  return function (isWanted) {
    return {
      // Tried once: an order is not harmless to repeat, and a relay that went away has lost its servers anyway.
      server: function (reply, json) {
        var order = JSON.parse(json);
        order.instance = servers && servers.instance;
        send("servers", order, reply, function () {
          return false;
        });
      },
      mail: function (reply, json) {
        var letter = JSON.parse(json);
        letter.key = randomId();
        send("mail", letter, reply, isWanted);
      }
    };
  };
}
