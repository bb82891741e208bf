<scenario>
  <check focus="#dismiss"/>
  <key name="ok"/>
</scenario>
