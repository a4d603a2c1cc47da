#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace powermeter::test {

/// A fresh directory, removed at the end.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

  /// Returns the file's path. Directories on the way are created.
  std::string write(std::string_view name, std::string_view content) const;  // NOLINT(modernize-use-nodiscard)

 private:
  std::string path_;
};

/// Empty if the file is not there.
std::string slurp(const std::string& path);

bool contains(std::string_view text, std::string_view part);

/// A CSV of numbers. An empty cell is NaN; anything else amiss, such as a torn row, throws.
struct Table {
  std::string header;
  std::vector<std::vector<double>> rows;

  static Table parse(std::string_view text);
  static Table load(const std::string& path) { return parse(slurp(path)); }
};

/// A JSON document, with each value as text under its path, such as "results/0/lines".
struct JsonObject {
  std::map<std::string, std::string> values;

  static JsonObject parse(std::string_view json);
  [[nodiscard]] bool has(const std::string& path) const { return values.contains(path); }
  [[nodiscard]] const std::string& text(const std::string& path) const { return values.at(path); }
  [[nodiscard]] double number(const std::string& path) const { return std::stod(text(path)); }
  /// Of each element of the array at `path`: its `member`, or itself.
  [[nodiscard]] std::vector<std::string> list(const std::string& path, const std::string& member = {}) const;
};

/// All events, or those of one type.
std::vector<JsonObject> load_events(const std::string& path, std::string_view type = {});

}  // namespace powermeter::test
