<scenario name="kiosk" log="kiosk.log">
  <on event="battery-low">
    <check screen="low-battery"/>
    <key name="ok"/>
  </on>
  <check screen="menu" focus="single"/>
  <key name="down"/>
  <simulate event="battery-low"/>
  <profile name="purchase" max="1s"><key name="ok"/><check screen="ticket" label="Day pass"/></profile>
  <key name="back"/>
  <check screen="menu" focus="day"/>
</scenario>
