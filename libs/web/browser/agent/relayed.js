// What a script asks of the relay. The agent asks for it, so that the frame never holds the credential.
/* exported relayOperations */
/* global randomId */

/** @param {Link} link @param {string} path The job's. @param {JobServers | null} servers
 * @returns {(isWanted: () => boolean) => Operations} */
function relayOperations(link, path, servers) {
  /** @param {string} method @param {string} resource @param {object | null} body
   * @param {(reply: {value?: any, error?: string, code?: string}) => void} reply @param {() => boolean} mayRepeat */
  function send(method, resource, body, reply, mayRepeat) {
    link.call(method, path + resource, body && JSON.stringify(body), function (answer) {
      reply({ value: answer });
    }, function (problem) {
      var isTheTestsMistake = problem.code === "invalid" || problem.code === "too_large";
      reply({ error: problem.message, code: isTheTestsMistake ? "usage" : "lab" });
    }, mayRepeat);
  }

  return function (isWanted) {
    return {
      server: function (reply, json) {
        var order = JSON.parse(json);
        if (order.operation === "locate") {
          return send("PUT", "servers", null, function (located) {
            servers = located.value || servers;
            reply(located.value ? { value: located.value.servers } : located);
          }, isWanted);
        }
        order.instance = servers && servers.instance;
        order.key = randomId();
        send("POST", "servers", order, reply, isWanted);
      },
      mail: function (reply, json) {
        var letter = JSON.parse(json);
        letter.key = randomId();
        send("POST", "mail", letter, reply, isWanted);
      }
    };
  };
}
