// A user's program that does what its arguments say, one step each:
//   start=NAME  stop=NAME  stop  flops=N  sleep=SECONDS  shell=COMMAND  calls=N  state  energy  fork  exit=STATUS
//   text=LEVEL  json=PATH  thread=STEP,STEP...  join  guard=NAME  unguard  trap  close=PATH  cancel

#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include <powermeter/sections.hpp>

namespace {

class Script {
 public:
  void follow(const std::string& step) {
    const std::string verb = step.substr(0, step.find('='));
    const std::string text = step.substr(std::min(verb.size() + 1, step.size()));
    const double number = std::strtod(text.c_str(), nullptr);
    if (verb == "start") powermeter_start(text.c_str());
    if (verb == "stop") powermeter_stop(text.empty() ? nullptr : text.c_str());
    if (verb == "flops") powermeter_work(number, 0);
    if (verb == "sleep") std::this_thread::sleep_for(std::chrono::duration<double>(number));
    if (verb == "shell") status |= std::system(text.c_str());  // NOLINT(concurrency-mt-unsafe)
    for (int call = 0; verb == "calls" && call < number; ++call) const powermeter::Section section("tiny");
    if (verb == "state") states_.push_back(powermeter::read_state());
    if (verb == "energy") print(powermeter::energy_between(states_.at(0), states_.at(1)));
    if (verb == "fork" && ::fork() == 0) std::exit(0);  // NOLINT(concurrency-mt-unsafe)
    if (verb == "fork") ::wait(nullptr);
    if (verb == "exit") std::exit(static_cast<int>(number));  // NOLINT(concurrency-mt-unsafe)
    if (verb == "text") status |= powermeter_report(static_cast<int>(number));
    if (verb == "json") status |= powermeter_report_json(text.c_str());
    if (verb == "thread") threads_.emplace_back(follow_all, text);
    if (verb == "join") threads_.clear();
    if (verb == "guard") guards_.emplace_back(text);
    if (verb == "unguard") guards_.pop_front();
    if (verb == "trap") ::feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    for (int fd = 3; verb == "close" && fd < 30; ++fd) ::dup2(::creat(text.c_str(), 0600), fd);
    if (verb == "cancel") ::pthread_cancel(::pthread_self());
  }

  int status = 0;

 private:
  static void follow_all(const std::string& steps) {
    Script script;
    std::istringstream list(steps);
    for (std::string step; std::getline(list, step, ',');) script.follow(step);
  }

  static void print(const powermeter::Energy& energy) {
    std::printf("%.9g %.9g %.9g %.9g\n", energy.joules, energy.watts, energy.seconds, energy.coverage);
  }

  std::vector<powermeter::State> states_;
  std::list<powermeter::Section> guards_;
  std::vector<std::jthread> threads_;
};

}  // namespace

int main(int argc, char** argv) {
  powermeter_init(nullptr);
  Script script;
  for (const std::string& step : std::vector<std::string>(argv + 1, argv + argc)) script.follow(step);
  return script.status == 0 ? 0 : 1;
}
