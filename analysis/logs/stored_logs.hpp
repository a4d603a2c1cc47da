#pragma once

#include <optional>
#include <string>
#include <vector>

#include <powermeter/samples.hpp>

namespace powermeter {

/// A log in a daemon's store, as its name tells. docs/formats.md is the reference.
struct StoredLog {
  /// A log takes these in turn. For a moment, or after a crash, it has two.
  enum class Form { plain, compressed, means };

  std::string path;
  Time first{};  ///< The meter's first row in it.
  Form form = Form::plain;

  /// Nothing unless it is named as the daemon names them.
  static std::optional<StoredLog> at(const std::string& path);
  static StoredLog in(const std::string& folder, Time first, Form form);

  [[nodiscard]] std::string folder() const;
  /// All forms share them.
  [[nodiscard]] std::string events() const;
};

/// In order of time, and then of form.
std::vector<StoredLog> list_stored_logs(const std::string& folder);

/// The same, with each log only in its fullest form.
std::vector<StoredLog> distinct_stored_logs(const std::string& folder);

/// `path`, unless it is a stored log that the daemon has just given another form.
std::string present_form_of(const std::string& path);

}  // namespace powermeter
