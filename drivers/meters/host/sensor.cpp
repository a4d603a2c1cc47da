#include "drivers/meters/host/sensor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include <powermeter/error.hpp>

#include "drivers/base/file.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::host {

double read_number(const std::filesystem::path& file) {
  const UniqueFd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (fd.get() < 0 && (errno == EACCES || errno == EPERM))
    throw Error("no permission to read " + file.string(), no_permission);
  std::array<char, 32> text{};
  const ssize_t size = fd.get() < 0 ? -1 : ::read(fd.get(), text.data(), text.size());
  if (size < 0) throw_errno("cannot read " + file.string());
  const std::optional<double> number = parse_number(trim({text.data(), static_cast<std::size_t>(size)}));
  if (!number) throw Error(file.string() + " holds no number");
  return *number;
}

}  // namespace powermeter::host
