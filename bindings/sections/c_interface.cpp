#include <pthread.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>

#include <powermeter/sections.h>

#include "bindings/host_state_guard.hpp"
#include "bindings/sections/last_report.hpp"
#include "bindings/sections/report.hpp"
#include "bindings/sections/session.hpp"

namespace powermeter::sections {
namespace {

// Nothing here has a destructor, since threads and exit handlers may call to the very end.
std::atomic<Session*> current_session = nullptr;
std::atomic<bool> has_warned_of_late_start = false;
Session* session_of_parent = nullptr;
std::mutex initializing;
pthread_key_t log_key;
thread_local ThreadLog* own_log = nullptr;

/// Calls `action` with this thread's log, if sections are being recorded.
template <typename Action>
void with_log(Session* session, Action action) {
  if (session == nullptr || !session->recorder().is_recording()) return;
  reporting_errors([&] {
    if (own_log == nullptr) ::pthread_setspecific(log_key, own_log = &session->recorder().lend_log());
    action(*own_log);
  });
}

void retire_log(void* /*log*/) {
  with_log(current_session, [](ThreadLog& log) { log.retire(); });
  own_log = nullptr;
}

void write_text(const JobCosts* costs, int level) {
  if (costs != nullptr && !write_all(STDERR_FILENO, report_text(*costs, level))) throw_errno("cannot write the report");
}

void report_at_exit(int status, void* /*nothing*/) {
  Session* const session = current_session;
  // After a failure, the other ranks may be waiting for this one.
  if (session != nullptr && !session->has_finished())
    with_host_state_guarded([&] { write_text(session->finish(status == 0 ? forever : Nanos(0)), POWERMETER_BASIC); });
}

void report_at_termination() {
  Session* const session = current_session;
  if (session == nullptr || session->has_finished()) return;
  // The other ranks have had the signal too.
  with_host_state_guarded([&] { write_text(session->finish(std::chrono::seconds(5)), POWERMETER_BASIC); });
}

void begin_session(const char* meter) {
  const std::lock_guard lock(initializing);
  if (current_session != nullptr || session_of_parent != nullptr) return;
  std::unique_ptr<Session> session = Session::open(meter != nullptr ? meter : "");
  if (!session) return;
  if (::pthread_key_create(&log_key, retire_log) != 0)
    throw Error("sections are not measured: no key for threads is left");
  // The child has a copy of what its parent has recorded, and would report it again.
  ::pthread_atfork(nullptr, nullptr, [] {
    if (current_session != nullptr) session_of_parent = current_session.exchange(nullptr);
  });
  ::on_exit(report_at_exit, nullptr);
  current_session = session.release();
  report_before_termination(report_at_termination);
}

void write_json(const JobCosts* costs, const std::string& path) {
  if (costs == nullptr) return;
  const std::string json = report_json(*costs);
  static_cast<void>(std::fflush(stdout));
  write_whole(path, json);
}

}  // namespace

extern "C" {

int powermeter_init(const char* meter) {
  with_host_state_guarded([&] { begin_session(meter); });
  Session* const session = current_session;
  return session != nullptr && session->recorder().is_recording() ? 1 : 0;
}

const char* powermeter_start(const char* name) {
  Session* const session = current_session;
  const char* lasting_name = nullptr;
  with_log(session, [&](ThreadLog& log) { lasting_name = log.start(name != nullptr ? name : ""); });
  if (session != nullptr && session->has_finished() && !has_warned_of_late_start.exchange(true))
    with_host_state_guarded(
        [] { tell_user("warning: the report has ended the measurement, and later sections are not recorded"); });
  return lasting_name;
}

void powermeter_stop(const char* name) {
  with_log(current_session, [&](ThreadLog& log) { log.stop(name); });
}

void powermeter_work(double flops, double bytes) {
  with_log(current_session, [&](ThreadLog& log) { log.add_work({flops, bytes}); });
}

int powermeter_report(int level) {
  Session* const session = current_session;
  return session == nullptr || with_host_state_guarded([&] { write_text(session->finish(), level); }) ? 0 : -1;
}

int powermeter_report_json(const char* path) {
  Session* const session = current_session;
  if (session == nullptr) return 0;
  const JobCosts* costs = nullptr;
  if (with_host_state_guarded([&] { write_json(costs = session->finish(), path != nullptr ? path : "-"); })) return 0;
  // The job cannot be run again for a mistake in a path.
  with_host_state_guarded([&] { write_text(costs, POWERMETER_BY_PROCESS); });
  return -1;
}

int64_t powermeter_now() {
  return boot_time().count();
}

PowermeterEnergy powermeter_between(int64_t from, int64_t to) {
  PowermeterEnergy energy{(static_cast<double>(to) - static_cast<double>(from)) / 1e9, std::nan(""), std::nan(""), 0};
  if (Session* const session = current_session)
    with_host_state_guarded([&] { energy = session->between(Nanos(from), Nanos(to)); });
  return energy;
}
}

}  // namespace powermeter::sections
