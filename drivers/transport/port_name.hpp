#pragma once

#include <string>

namespace powermeter {

/// What a user gives as a port.
class PortName {
 public:
  enum class Kind {
    none,    ///< No text, as for a meter that is known by its USB serial number.
    serial,  ///< A character device, or a path at which one may yet appear.
    tcp,
    daemon,  ///< Also any other address, which `check` refuses.
    simulator,
    recording,
    standard_input,
  };

  /// Looks at the file system, and opens nothing.
  explicit PortName(std::string text);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_serial() const { return kind_ == Kind::serial; }
  [[nodiscard]] bool is_daemon() const { return kind_ == Kind::daemon; }
  [[nodiscard]] bool is_simulator() const { return kind_ == Kind::simulator; }
  [[nodiscard]] bool is_path() const { return is_serial() || kind_ == Kind::recording; }
  [[nodiscard]] bool is_recorded() const { return kind_ == Kind::recording || kind_ == Kind::standard_input; }
  /// Whether a real meter is behind it, now or later.
  [[nodiscard]] bool is_meter() const { return is_serial() || kind_ == Kind::tcp || is_daemon(); }
  /// Whether it is a path with nothing at it.
  [[nodiscard]] bool is_absent() const { return is_absent_; }

  /// Throws `InputError` for an address that is mistyped, or of a kind that we cannot read.
  void check() const;

 private:
  std::string text_;
  Kind kind_ = Kind::none;
  bool is_absent_ = false;
};

}  // namespace powermeter
