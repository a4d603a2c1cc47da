#include "drivers/stream/ring.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "drivers/base/file.hpp"

namespace powermeter {
namespace {

std::size_t whole_pages(std::size_t size) {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  return (size + page - 1) / page * page;
}

bool map_memfd_twice(std::uint8_t* memory, std::size_t size) {
  const UniqueFd file(::memfd_create("ring", MFD_CLOEXEC));
  const auto map_at = [&](std::uint8_t* place) {
    return ::mmap(place, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.get(), 0) != MAP_FAILED;
  };
  return file && ::ftruncate(file.get(), static_cast<off_t>(size)) == 0 && map_at(memory) && map_at(memory + size);
}

}  // namespace

Ring::Ring(std::size_t capacity) : capacity_(whole_pages(capacity)) {
  void* const both = ::mmap(nullptr, 2 * capacity_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (both == MAP_FAILED) throw_errno("cannot map the ring buffer");
  memory_ = static_cast<std::uint8_t*>(both);
  // An old size of 0 asks for a second view of the same pages. Unlike a memfd, it is not subject to `ulimit -f`, but
  // QEMU's user mode refuses it.
  if (::mremap(both, 0, capacity_, MREMAP_MAYMOVE | MREMAP_FIXED, memory_ + capacity_) == MAP_FAILED &&
      !map_memfd_twice(memory_, capacity_)) {
    ::munmap(both, 2 * capacity_);
    throw_errno("cannot map the ring buffer");
  }
}

Ring::~Ring() {
  ::munmap(memory_, 2 * capacity_);
}

}  // namespace powermeter
