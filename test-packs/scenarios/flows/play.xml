<scenario name="play" app="../app/index.html">
  <on screen="low-battery" run="../parts/dismiss.xml"/>
  <check screen="home"/>
  <key name="down" times="2"/>
  <check focus="#search"/>
  <text>${query:-news}</text>
  <wait timeout="5s"><screen id="results"/><event id="offline"/></wait>
  <key name="right"/>
  <repeat times="3"><include file="../parts/clip.xml"/></repeat>
  <profile name="start" max="5s"><key name="ok"/><check screen="player"/></profile>
  <check text="Morning News" healthy="true"/>
  <log>done</log>
</scenario>
