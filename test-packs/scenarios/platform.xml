<scenario name="platform" app="app/index.html">
  <simulate event="network-lost"/>
  <wait><event id="offline"/></wait>
  <check visible="#offline"/>
  <simulate event="network-ok"/>
  <check hidden="#offline"/>

  <key name="right"/>
  <key name="ok"/>
  <wait><event id="playing"/></wait>
  <simulate event="suspend"/>
  <simulate event="resume"/>
  <check screen="player" label="Play"/>

  <simulate event="battery-low"/>
  <check screen="low-battery"/>
  <include file="parts/dismiss.xml"/>
  <check screen="player" focus="#pause"/>
</scenario>
