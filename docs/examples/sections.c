// Nested sections with work, in C.

#include <stdio.h>
#include <time.h>

#include <powermeter/sections.h>

enum { length = 1 << 20 };
static double x[length];
static double y[length];

static double seconds(void) {
  struct timespec now = {0, 0};
  (void)timespec_get(&now, TIME_UTC);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void add_vectors_for(double duration) {
  for (const double end = seconds() + duration; seconds() < end;) {
    for (int i = 0; i < length; ++i) y[i] += 0.5 * x[i] + 1;
    powermeter_work(3.0 * length, 3.0 * sizeof x);
  }
}

int main(int argc, char** argv) {
  powermeter_init(NULL);
  powermeter_start("solve");
  for (int step = 0; step < 3; ++step) {
    powermeter_start("smooth");
    add_vectors_for(0.2);
    powermeter_stop("smooth");
    add_vectors_for(0.1);
  }
  powermeter_stop("solve");

  (void)printf("y[0] = %g\n", y[0]);
  return argc > 1 ? powermeter_report_json(argv[1]) : powermeter_report(POWERMETER_BASIC);
}
