<scenario>
  <key name="ok"/>
  <wait><event id="playing"/></wait>
  <key name="back"/>
  <check screen="results" focus=".tile"/>
</scenario>
