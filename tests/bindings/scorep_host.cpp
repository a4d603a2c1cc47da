// A stand-in for Score-P: it loads a metric plugin, and calls it in Score-P's order. It shares no code with the plugin.
//
// Usage: scorep_host NAME serial|rank0|rank1 COMMAND, with the tokens in $TOKENS. COMMAND is the job. The samples are
// printed as "METRIC UNIT UNIX_SECONDS VALUE". Lines of the same form give the times of the "begin" and the "end", and
// the seconds "spent" in the plugin after the job.

#include <dlfcn.h>

#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

namespace {

struct MetricProperties {
  char* name;
  char* description;
  int mode;
  int value_type;
  int base;
  std::int64_t exponent;
  char* unit;
};

struct TimeValuePair {
  std::uint64_t time;
  std::uint64_t value;
};

struct Info {
  std::uint32_t version;
  int run_per;
  int sync;
  std::uint64_t delta_t;
  std::int32_t (*initialize)();
  void (*finalize)();
  MetricProperties* (*get_event_info)(char*);
  std::int32_t (*add_counter)(char*);
  void* get_current_value;
  void* get_optional_value;
  void (*set_clock_function)(std::uint64_t (*)());
  std::uint64_t (*get_all_values)(std::int32_t, TimeValuePair**);
  void (*synchronize)(bool, int);
  std::array<std::uint64_t, 92> reserved;
};

static_assert(sizeof(Info) == 832 && offsetof(Info, run_per) == 4 && offsetof(Info, sync) == 8);
static_assert(offsetof(Info, delta_t) == 16 && offsetof(Info, initialize) == 24 && offsetof(Info, finalize) == 32);
static_assert(offsetof(Info, get_event_info) == 40 && offsetof(Info, add_counter) == 48);
static_assert(offsetof(Info, set_clock_function) == 72 && offsetof(Info, get_all_values) == 80);
static_assert(offsetof(Info, synchronize) == 88 && offsetof(Info, reserved) == 96);
static_assert(sizeof(MetricProperties) == 48 && offsetof(MetricProperties, description) == 8);
static_assert(offsetof(MetricProperties, mode) == 16 && offsetof(MetricProperties, value_type) == 20);
static_assert(offsetof(MetricProperties, base) == 24 && offsetof(MetricProperties, exponent) == 32);
static_assert(offsetof(MetricProperties, unit) == 40 && sizeof(TimeValuePair) == 16);

struct Metric {
  std::string name;
  std::string unit;
  std::int32_t id = -1;
};

// Ticks have an odd rate, and count from an odd moment.
constexpr long double ticks_per_second = 2.7e9L;
constexpr long double seconds_at_tick_zero = 1.2345e9L;

std::uint64_t read_ticks() {
  const std::chrono::duration<long double> now = std::chrono::system_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>((now.count() - seconds_at_tick_zero) * ticks_per_second);
}

long double seconds_of(std::uint64_t tick) {
  return static_cast<long double>(tick) / ticks_per_second + seconds_at_tick_zero;
}

void require(bool condition, const char* what) {
  if (condition) return;
  std::printf("Score-P would fail: %s\n", what);
  static_cast<void>(std::fflush(stdout));
  std::abort();
}

void* library = nullptr;
Info info{};
bool is_responsible = true;
std::vector<Metric> metrics;

void add_metrics(std::string token) {
  MetricProperties* const all = info.get_event_info(token.data());
  require(all != nullptr, "no properties");
  for (const MetricProperties* one = all; one->name != nullptr; ++one) {
    require(one->mode == 5 && one->value_type == 2 && one->base == 1 && one->exponent == 0, "odd properties");
    metrics.push_back({one->name, one->unit});
    for (char* const text : {one->name, one->description, one->unit}) std::free(text);
  }
  std::free(all);
}

void finish() {
  const std::uint64_t job_end = read_ticks();
  info.synchronize(is_responsible, 2);
  std::uint64_t spent = read_ticks() - job_end;
  std::printf("end s %.6Lf 0\n", seconds_of(job_end + spent));
  for (; is_responsible && !metrics.empty(); metrics.pop_back()) {
    TimeValuePair* pairs = nullptr;
    const std::uint64_t asked = read_ticks();
    const std::uint64_t count = info.get_all_values(metrics.back().id, &pairs);
    spent += read_ticks() - asked;
    for (std::uint64_t at = 0; at < count; ++at) {
      require(at == 0 || pairs[at].time > pairs[at - 1].time, "a sample is not later than the one before");
      std::printf("%s %s %.6Lf %.9g\n", metrics.back().name.c_str(), metrics.back().unit.c_str(),
                  seconds_of(pairs[at].time), std::bit_cast<double>(pairs[at].value));
    }
    std::free(pairs);
  }
  std::printf("spent s %.6Lf 0\n", static_cast<long double>(spent) / ticks_per_second);
  info.finalize();
  ::dlclose(library);
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 4, "usage");
  const std::string name = argv[1];
  const std::string role = argv[2];
  is_responsible = role != "rank1";
  library = ::dlopen(("lib" + name + ".so").c_str(), RTLD_NOW);
  require(library != nullptr, "no library");
  void* const entry = ::dlsym(library, ("SCOREP_MetricPlugin_" + name + "_get_info").c_str());
  require(entry != nullptr, "no entry point");
  info = reinterpret_cast<Info (*)()>(entry)();
  require(info.version == 1 && info.run_per == 3 && info.sync == 3 && info.delta_t == UINT64_MAX, "odd info");
  require(info.get_current_value == nullptr && info.get_optional_value == nullptr && info.reserved == Info{}.reserved,
          "odd info");

  require(std::atexit(finish) == 0, "no exit handler");
  info.set_clock_function(read_ticks);
  require(info.initialize() == 0, "not initialized");
  const char* const list = ::secure_getenv("TOKENS");
  std::istringstream tokens(list != nullptr ? list : "");
  for (std::string token; std::getline(tokens, token, ',');) add_metrics(token);
  for (Metric& metric : metrics) {
    if (is_responsible) require((metric.id = info.add_counter(metric.name.data())) >= 0, "no counter");
  }
  std::printf("begin s %.6Lf 0\n", seconds_of(read_ticks()));
  info.synchronize(is_responsible, role == "serial" ? 0 : 1);
  return std::system(argv[3]) == 0 ? 0 : 1;  // NOLINT(concurrency-mt-unsafe)
}
