#pragma once

#include <dlfcn.h>

#include <string>
#include <utility>

#include <powermeter/error.hpp>

namespace powermeter {

/// A library that only some commands need. It stays loaded.
class LoadedLibrary {
 public:
  /// `package` is where Debian has it.
  LoadedLibrary(std::string file, std::string package)
      : file_(std::move(file)), package_(std::move(package)), handle_(::dlopen(file_.c_str(), RTLD_NOW)) {}

  [[nodiscard]] bool is_loaded() const { return handle_ != nullptr; }

  /// Throws `Error`.
  template <typename Pointer>
  Pointer find(const char* name) const {
    void* const symbol = handle_ != nullptr ? ::dlsym(handle_, name) : nullptr;
    if (symbol == nullptr)
      throw Error("cannot load " + std::string(name) + " from " + file_ + "; install it, as with: apt install " +
                  package_);
    return reinterpret_cast<Pointer>(symbol);
  }

 private:
  std::string file_;
  std::string package_;
  void* handle_;
};

}  // namespace powermeter
