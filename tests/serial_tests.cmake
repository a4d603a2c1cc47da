# These hold joules to 0.1% between moments that another server stamps, so nothing else may delay that server.
set_tests_properties("monitoring: Prometheus gets the joules between its scrapes in real time"
  "monitoring: VictoriaMetrics gets every joule once across outages of both sides in real time" PROPERTIES RUN_SERIAL ON)
