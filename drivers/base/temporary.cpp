#include "drivers/base/temporary.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "drivers/base/directory.hpp"

namespace powermeter {

std::string temporary_folder() {
  return environment_variable("TMPDIR", "/var/tmp");  // Unlike /tmp, it is seldom in memory.
}

UniqueFd nameless_file(const std::string& folder) {
  std::string path = folder + "/.powermeter-XXXXXX";
  UniqueFd file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) throw_errno("cannot write in " + folder);
  ::unlink(path.c_str());
  // Where a program has closed a standard stream, its output must not go here.
  if (file.get() <= STDERR_FILENO) file = UniqueFd(::fcntl(file.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!file) throw_errno("cannot write in " + folder);
  return file;
}

}  // namespace powermeter
