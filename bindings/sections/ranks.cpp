#include "bindings/sections/ranks.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <set>
#include <thread>

#include <fmt/core.h>

#include "bindings/host_state_guard.hpp"
#include "drivers/base/directory.hpp"
#include "drivers/base/temporary.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::sections {
namespace {

struct Launcher {
  const char* rank;
  const char* size;
  const char* size_on_this_host;
};

// Slurm is last, since its variables also reach the ranks of an mpirun inside it. A batch script has no step.
constexpr std::array<Launcher, 4> launchers{{
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"},
}};

int count_in(const std::string& text) {
  const double number = parse_number(text).value_or(-1);
  return number >= 0 && number < 1e7 ? static_cast<int>(number) : -1;
}

/// Tells jobs apart that run at the same time. Each of these is the same in all ranks, if it is set.
std::string job_key(bool is_on_one_host) {
  std::string key = environment_variable("PMIX_NAMESPACE") + environment_variable("PMI_JOBID");
  // In Open MPI's ranks, Slurm's step is that of its helpers, which the first node has none of.
  if (key.empty())
    key = environment_variable("SLURM_JOB_ID") + "." + environment_variable("SLURM_STEP_ID") +
          environment_variable("PBS_JOBID");
  // MPICH names no job, but the ranks of a host each have a socket to the one process that started them.
  ucred peer{};
  socklen_t size = sizeof peer;
  if (is_on_one_host &&
      ::getsockopt(count_in(environment_variable("PMI_FD")), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0)
    key += fmt::format("-{}", peer.pid);
  return key;
}

}  // namespace

Ranks::Ranks() {
  for (const Launcher& launcher : launchers) {
    const int rank = count_in(environment_variable(launcher.rank));
    const int size = count_in(environment_variable(launcher.size));
    if (rank < 0 || rank >= size) continue;
    rank_ = rank;
    size_ = size;
    is_on_one_host_ = count_in(environment_variable(launcher.size_on_this_host)) == size;
    break;
  }
  if (is_alone()) return;
  const std::string chosen = environment_variable("POWERMETER_SHARED_DIR");
  const std::string parent = !chosen.empty() ? chosen : is_on_one_host_ ? temporary_folder() : ".";
  std::error_code error;
  parent_ = std::filesystem::absolute(parent, error).lexically_normal();
  folder_ = fmt::format("{}/.powermeter-{}-{}", parent_, ::geteuid(),
                        service::percent_encode(job_key(is_on_one_host_)).substr(0, 200));
}

std::string Ranks::obstacle() const {
  if (is_alone() || ::access(parent_.c_str(), W_OK | X_OK) == 0) return {};
  return describe_errno("the ranks cannot leave their sections for rank 0 in " + parent_) +
         "; set $POWERMETER_SHARED_DIR to a folder that they share";
}

bool Ranks::is_folder_ours() const {
  struct stat status {};
  return ::lstat(folder_.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == ::geteuid();
}

void Ranks::hand_in(const Trace& trace) const {
  for (int attempt = 1;; ++attempt) {
    try {
      if (::mkdir(folder_.c_str(), 0700) != 0 && errno != EEXIST) throw_errno("cannot make " + folder_);
      if (!is_folder_ours()) throw Error(folder_ + " belongs to another user; set $POWERMETER_SHARED_DIR");
      return trace.save(fmt::format("{}/{}-{}", folder_, rank_, to_time(HostClock().now()).time_since_epoch().count()));
    } catch (const Error&) {
      // Rank 0 of the program before may just have removed the folder.
      if (attempt == 2) throw;
    }
  }
}

std::vector<std::string> Ranks::collect(std::vector<Trace>& traces, Nanos timeout) const {
  std::vector<std::string> warnings;
  std::set<int> missing;
  for (int rank = 1; rank < size_; ++rank) missing.insert(rank);
  Nanos pause = std::chrono::milliseconds(2);
  for (Nanos deadline = boot_time() + timeout; !missing.empty();) {
    for (const std::filesystem::path& path :
         is_folder_ours() ? list_directory(folder_) : std::vector<std::filesystem::path>()) {
      const std::string name = path.filename();
      const std::vector<std::string_view> words = split(name, '-');
      const double handed_in = words.size() == 2 ? parse_number(words[1]).value_or(-1) / 1e6 : -1;
      // One from long before is of an earlier job with the same key. Of the others, the oldest comes first.
      const bool is_stale = handed_in < seconds_between({}, began_) - 60;
      if (handed_in >= 0 && is_stale) ::unlink(path.c_str());
      if (is_stale || missing.erase(count_in(std::string(words[0]))) == 0) continue;
      deadline = boot_time() + timeout;
      try {
        traces.push_back(Trace::load(path));
      } catch (const Error& error) {
        warnings.push_back(fmt::format("rank {} is left out: {}", words[0], error.what()));
      }
    }
    if (missing.empty() || boot_time() >= deadline) break;
    std::this_thread::sleep_for(pause = std::min<Nanos>(2 * pause, std::chrono::milliseconds(250)));
  }
  if (missing.empty()) return warnings;
  warnings.push_back(fmt::format(
      "{} of {} ranks did not report in time, rank {} first, so their sections and work are left out; every rank must "
      "call the report, and see {} ($POWERMETER_SHARED_DIR, $POWERMETER_WAIT)",
      missing.size(), size_, *missing.begin(), folder_));
  return warnings;
}

void Ranks::clear_away(const std::vector<Trace>& traces) const {
  if (is_alone()) return;
  for (const Trace& trace : std::span(traces).subspan(1)) ::unlink(trace.file.c_str());
  ::rmdir(folder_.c_str());
}

}  // namespace powermeter::sections
