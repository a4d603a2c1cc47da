# These hold joules to 0.1% between moments that another program stamps, so nothing else may delay that one.
set_tests_properties("monitoring: Prometheus gets the joules between its scrapes in real time"
  "monitoring: VictoriaMetrics gets every joule once across outages of both sides in real time"
  "firmware: its joules in QEMU are the simulator's with bytes lost in real time" PROPERTIES RUN_SERIAL ON)
