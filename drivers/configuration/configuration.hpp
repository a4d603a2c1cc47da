#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <powermeter/meter.hpp>

namespace powermeter {

struct Setting {
  std::string value;
  std::string origin;  ///< A file and row, or a flag.
};

/// By key, as the configuration file spells it.
using Settings = std::map<std::string, Setting, std::less<>>;

/// Sets the options that the settings name. Throws `InputError`, naming the origin of a bad value.
void apply_settings(const Settings& settings, Options& options);

/// Throws `InputError` unless it is true, yes, false or no.
bool is_yes(std::string_view value);

/// The INI file, with a section for each meter. Everything throws `InputError`, naming file and row.
class Configuration {
 public:
  struct Section {
    std::string name;
    Settings settings;  ///< Relative paths have been made to start from the file's folder.
    std::size_t first_row = 0;
    std::map<std::string, std::size_t> row_of_key{};
    std::string fault{};  ///< Its first mistake, if those are kept.
  };

  /// From `path` if that is given, else from the first of the usual places that exists, else empty.
  /// A file that is named must exist, unless it `may_be_new`.
  static Configuration load(const std::string& path, bool may_be_new = false);
  /// The same, but a mistake within a section is only that section's `fault`.
  static Configuration load_keeping_faults(const std::string& path);
  static std::vector<std::string> usual_places();

  Configuration(std::string path, std::string_view bytes, bool keeps_faults = false);

  /// Where it was read, or would be saved.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }

  /// Letter case does not matter. Null if there is none.
  [[nodiscard]] const Section* find(std::string_view name) const;

  /// Where a meter's table belongs, if nothing says otherwise.
  [[nodiscard]] std::string table_path_for(std::string_view name) const;

  /// Edits leave the rest of the text, comments included, as it was. They invalidate sections.
  void set(const std::string& name, const std::string& key, const std::string& value);
  void remove(const std::string& name, const std::string& key);

  /// Keeps the previous file. Throws `Error`.
  void save() const;

  /// Throws if `save` could not work.
  void check_writable() const;

 private:
  static Configuration find_and_read(const std::string& path, bool may_be_new, bool keeps_faults);
  void parse();
  void parse_row(std::size_t row);
  void add_setting(const std::string& key, std::string_view value, std::size_t row);
  [[noreturn]] void fail(std::size_t row, std::string_view problem) const;

  std::string path_;
  bool keeps_faults_;
  std::vector<std::string> rows_;
  std::vector<Section> sections_;
};

/// A name that is safe as a section and as a file name.
std::string safe_meter_name(std::string_view name);

}  // namespace powermeter
