#ifndef POWERMETER_SECTIONS_H
#define POWERMETER_SECTIONS_H

/* The energy of named sections of a program. Any thread may call anything, but no signal handler. Nothing here ends
 * the program: what fails is told in a line on standard error. With no meter, every call does nothing. */

#include <stdint.h> /* NOLINT(modernize-deprecated-headers) */

#ifdef __cplusplus
extern "C" {
#endif

/* Begins the measurement, once in each process. `meter` is http://host:port/NAME. If it is NULL or empty, that is
 * $POWERMETER_DAEMON, or else the meter of a `powermeter run` around the program. Returns 1 if sections are recorded.
 */
int powermeter_init(const char* meter);

/* These take a timestamp. A section stops on the thread that started it; NULL stops that thread's innermost.
 * Starting returns the name in a copy that lasts as long as the process, or NULL. */
const char* powermeter_start(const char* name);
void powermeter_stop(const char* name);

/* Adds work to the sections that this thread has open. */
void powermeter_work(double flops, double bytes);

/* Each level also has the tables of those before it. */
enum { POWERMETER_BASIC = 0, POWERMETER_BY_PROCESS = 1, POWERMETER_BY_THREAD = 2 };

/* The first of these calls ends the measurement. Every rank must make one, or exit, and only rank 0 writes: text to
 * standard error, or JSON to `path`, which is replaced, and may be "-". They return 0 unless that has failed. */
int powermeter_report(int level);
int powermeter_report_json(const char* path);

/* A timestamp, for `powermeter_between`. */
int64_t powermeter_now(void); /* NOLINT(modernize-redundant-void-arg) */

struct PowermeterEnergy {
  double seconds;
  double joules;   /* Of the time that is covered. NaN with no meter or no data. */
  double watts;    /* NaN unless all of the time is covered. */
  double coverage; /* The share of the time that the meter's values stand for. Check that it is 1. */
};

/* The whole meter's energy between two timestamps. It waits for the rows, so call it after what is measured. */
struct PowermeterEnergy powermeter_between(int64_t from, int64_t to);

#ifdef __cplusplus
}
#endif

#endif
