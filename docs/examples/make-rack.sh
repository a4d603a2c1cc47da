#!/usr/bin/env bash
# Writes rack.csv and jobs.txt: two made-up hours of four nodes, and the three jobs that ran on them.
set -euo pipefail

cat >jobs.txt <<END
JobID|JobName|User|Start|End|NodeList
4711|climate|u101|2026-03-01T09:05:00|2026-03-01T10:05:00|node[1-2]
4712|flow|u102|2026-03-01T09:10:00|2026-03-01T10:10:00|node[3-4]
4713|lattice|u103|2026-03-01T10:15:00|2026-03-01T10:55:00|node[1-4]
END

LC_ALL=C awk '
  function busy(t, round) { return t % round < round / 6 ? 0.8 : 0.93 }
  function load(node, t) {
    if (node <= 2 && t > 300 && t <= 3900) return t > 1500 && t < 3300 && t % 90 < 25 ? 0.15 : busy(t, 30)
    if (node >= 3 && t > 600 && t <= 4200) return node == 4 && t > 1800 ? 0.01 : busy(t, 60)
    return t > 4500 && t <= 6900 ? busy(t, 60) : 0.01
  }
  BEGIN {
    print "time,node1_W,node2_W,node3_W,node4_W"
    for (t = 1; t <= 7200; t++) {
      printf "%d.000000", 1772355600 + t
      for (node = 1; node <= 4; node++) printf ",%.3f", 90 + 260 * load(node, t) + (t * t * node % 41 - 20) / 10
      printf "\n"
    }
  }' >rack.csv
