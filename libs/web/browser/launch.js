// Leaves this page for an app that the in-page driver is to drive.
/* exported launchApp */

/**
 * @param {{number: number, body: any}} mail The command to launch.
 * @param {{job: string, ticket: string, home: string}} way What the app's page needs to read mail, and to come back.
 * @param {string} relay The device-web listener's address, as this device reaches it.
 */
function launchApp(mail, way, relay) {
  var command = mail.body;
  var app = document.createElement("a");
  var known = document.createElement("a");
  app.href = command.launch.address;
  known.href = relay;
  // The host that drives the app may be the relay's own machine.
  if (command.launch.is_on_relay && /^(localhost|127\.[\d.]+|\[::1\])$/.test(app.hostname)) app.hostname = known.hostname;
  var owed = { id: command.id, request: command.request };
  var journey = { job: way.job, ticket: way.ticket, home: way.home, after: mail.number, events: owed.request.setup.events, owed: owed };
  var isHere = app.href.replace(/#.*/, "") === location.href.replace(/#.*/, "");
  if (!/^https?:$/.test(app.protocol)) return;
  location.replace(app.href + (/#/.test(app.href) ? "&" : "#") + "relaylab=" + encodeURIComponent(JSON.stringify(journey)));
  if (isHere) location.reload();
}
