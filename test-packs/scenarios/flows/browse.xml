<scenario name="browse" app="../app/index.html">
  <on screen="low-battery" run="../parts/dismiss.xml"/>
  <key name="right" times="3"/>
  <check focus="#home-paper-moons"/>
  <key name="down"/>
  <check label="Morning News"/>
  <!-- The first row remembers its tile. -->
  <key name="up"/>
  <check focus="#home-paper-moons"/>
  <key name="back"/>
  <key name="down" times="3"/>
  <key name="ok"/>
  <check screen="settings"/>
  <key name="right"/>
  <key name="ok"/>
  <check label="Subtitles on"/>
</scenario>
