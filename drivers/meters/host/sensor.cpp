#include "drivers/meters/host/sensor.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"

namespace powermeter::host {

double NumberFile::read() const {
  struct stat status {};
  if (!*fd_ || ::fstat(fd_->get(), &status) != 0 || status.st_nlink == 0)
    *fd_ = UniqueFd(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 32> text{};
  const ssize_t size = *fd_ ? ::pread(fd_->get(), text.data(), text.size(), 0) : -1;
  if (size < 0) {
    if (errno == EACCES || errno == EPERM) throw Error("no permission to read " + path_.string(), no_permission);
    const std::string failure = describe_errno("cannot read " + path_.string());
    fd_->reset();
    throw Error(failure);
  }
  const std::optional<double> number = parse_number(trim({text.data(), static_cast<std::size_t>(size)}));
  if (!number) throw Error(path_.string() + " holds no number");
  return *number;
}

}  // namespace powermeter::host
