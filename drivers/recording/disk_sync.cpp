#include "drivers/recording/disk_sync.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include <powermeter/error.hpp>

namespace powermeter {
namespace {

constexpr auto interval = std::chrono::seconds(5);
// Quick rotation must not pile up descriptors.
constexpr std::size_t most_added = 8;

}  // namespace

DiskSync::DiskSync() : thread_([this] { run(); }) {}

DiskSync::~DiskSync() {
  join();
}

DiskSync::Ticket DiskSync::watch(int fd, const std::string& path) {
  if (!is_regular_file(fd)) return nullptr;
  Ticket ticket = std::make_shared<char>();
  const std::filesystem::path directory = std::filesystem::path(path).parent_path() / ".";
  const std::lock_guard lock(mutex_);
  added_.push_back({UniqueFd(::fcntl(fd, F_DUPFD_CLOEXEC, 0)),
                    UniqueFd(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)), path, ticket});
  if (added_.size() >= most_added) changed_.notify_one();
  return ticket;
}

void DiskSync::check() {
  const std::lock_guard lock(mutex_);
  if (!failure_.empty()) throw Error(failure_);
}

void DiskSync::close() {
  join();
  check();
}

void DiskSync::join() {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void DiskSync::run() {
  std::vector<File> files;
  std::unique_lock lock(mutex_);
  for (bool is_last = false; !is_last;) {
    changed_.wait_for(lock, interval, [&] { return is_closed_ || added_.size() >= most_added; });
    is_last = is_closed_;
    std::move(added_.begin(), added_.end(), std::back_inserter(files));
    added_.clear();
    lock.unlock();

    std::string failure;
    for (File& file : files) {
      const bool is_finished = file.ticket.expired();
      const std::uint64_t size = file_size(file.fd.get());
      if (std::exchange(file.synced_size, size) != size && !sync_data(file.fd.get())) {
        failure = describe_errno("cannot sync " + file.path);
      }
      if (file.directory) ::fsync(file.directory.get());
      file.directory.reset();
      if (is_finished) file.fd.reset();
    }
    std::erase_if(files, [](const File& file) { return !file.fd; });

    lock.lock();
    if (failure_.empty()) failure_ = failure;
  }
}

}  // namespace powermeter
