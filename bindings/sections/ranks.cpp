#include "bindings/sections/ranks.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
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

bool has_slurm_given_one_host(int size) {
  for (const char* const name : {"SLURM_STEP_NUM_NODES", "SLURM_NNODES", "SLURM_JOB_NUM_NODES"}) {
    if (const int hosts = count_in(environment_variable(name)); hosts > 0) return hosts == 1;
  }
  return size > 0 && count_in(environment_variable("SLURM_STEP_TASKS_PER_NODE")) == size;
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
    const int size_here = count_in(environment_variable(launcher.size_on_this_host));
    is_on_one_host_ = size_here < 0 ? has_slurm_given_one_host(size) : size_here == size;
    break;
  }
  // With -pmi-port, MPICH's launcher tells a rank only its number.
  if (const int rank = count_in(environment_variable("PMI_ID"));
      size_ == 1 && rank >= 0 && environment_variable("PMI_SIZE").empty()) {
    rank_ = rank;
    size_ = unknown_size;
    is_on_one_host_ = has_slurm_given_one_host(unknown_size);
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

void Ranks::announce() const {
  if (size_ == unknown_size && rank_ > 0)
    put_in_folder("-here", [](const std::string& path) { open_output(path, O_NOFOLLOW); });
}

void Ranks::hand_in(const Trace& trace) const {
  put_in_folder("", [&](const std::string& path) { trace.save(path); });
}

void Ranks::put_in_folder(std::string_view suffix, const std::function<void(const std::string&)>& write) const {
  for (int attempt = 1;; ++attempt) {
    try {
      if (::mkdir(folder_.c_str(), 0700) != 0 && errno != EEXIST) throw_errno("cannot make " + folder_);
      if (!is_folder_ours()) throw Error(folder_ + " belongs to another user; set $POWERMETER_SHARED_DIR");
      return write(
          fmt::format("{}/{}-{}{}", folder_, rank_, to_time(HostClock().now()).time_since_epoch().count(), suffix));
    } catch (const Error&) {
      // Rank 0 of the program before may just have removed the folder.
      if (attempt == 2) throw;
    }
  }
}

/// Where the launcher does not say, by the highest rank that has announced itself.
int Ranks::count_ranks() const {
  if (size_ != unknown_size) return size_;
  // The ranks of a very short program may still be starting.
  std::this_thread::sleep_for(std::clamp<Micros>(began_ + std::chrono::seconds(1) - to_time(HostClock().now()),
                                                 Micros(0), std::chrono::seconds(1)));
  int size = std::max(count_in(environment_variable("MPI_LOCALNRANKS")), 1);
  for (const std::filesystem::path& path :
       is_folder_ours() ? list_directory(folder_) : std::vector<std::filesystem::path>()) {
    const std::string name = path.filename();
    const std::vector<std::string_view> words = split(name, '-');
    if (words.size() != 3) continue;
    if (parse_number(words[1]).value_or(0) / 1e6 > seconds_between({}, began_) - 60)
      size = std::max(size, count_in(std::string(words[0])) + 1);
    ::unlink(path.c_str());
  }
  return size;
}

std::vector<std::string> Ranks::collect(std::vector<Trace>& traces, Nanos timeout) const {
  std::vector<std::string> warnings;
  std::set<int> missing;
  const int size = count_ranks();
  for (int rank = 1; rank < size; ++rank) missing.insert(rank);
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
      missing.size(), size, *missing.begin(), folder_));
  return warnings;
}

void Ranks::clear_away(const std::vector<Trace>& traces) const {
  if (is_alone()) return;
  for (const Trace& trace : std::span(traces).subspan(1)) ::unlink(trace.file.c_str());
  ::rmdir(folder_.c_str());
}

}  // namespace powermeter::sections
