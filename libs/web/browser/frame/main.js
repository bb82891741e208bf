/* global followPage, fromAgent, greetAgent, installStandIns, runScripts */

installStandIns();
greetAgent();
if (location.search === "?relaylab") followPage();
else fromAgent.start = runScripts;
