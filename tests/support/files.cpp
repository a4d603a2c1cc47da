#include "tests/support/files.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <nlohmann/json.hpp>

namespace powermeter::test {

namespace fs = std::filesystem;

TempDir::TempDir() : path_(fs::temp_directory_path() / "powermeter-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot create " + path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TempDir::write(std::string_view name, std::string_view content) const {
  std::string path = *this / name;
  fs::create_directories(fs::path(path).parent_path());
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

std::string slurp(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(content).str();
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

Table Table::parse(std::string_view text) {
  if (!text.ends_with('\n')) throw std::runtime_error("the CSV does not end with a whole row");
  Table table{std::string(text.substr(0, text.find('\n'))), {}};
  const auto columns = static_cast<std::size_t>(std::count(table.header.begin(), table.header.end(), ',')) + 1;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data() + table.header.size() + 1; at != end;) {
    std::vector<double>& row = table.rows.emplace_back(columns, std::nan(""));
    for (double& cell : row) {
      at = std::from_chars(at, end, cell).ptr;
      if (*at++ != (&cell == &row.back() ? '\n' : ',')) {
        throw std::runtime_error("CSV row " + std::to_string(table.rows.size()) + " is malformed");
      }
    }
  }
  return table;
}

JsonObject JsonObject::parse(std::string_view json) {
  JsonObject object;
  const nlohmann::json flat = nlohmann::json::parse(json).flatten();
  for (const auto& [path, value] : flat.items()) {
    object.values[path.substr(1)] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return object;
}

std::vector<std::string> JsonObject::list(const std::string& path, const std::string& member) const {
  std::vector<std::string> texts;
  for (;;) {
    const auto found = values.find(path + "/" + std::to_string(texts.size()) + (member.empty() ? "" : "/") + member);
    if (found == values.end()) return texts;
    texts.push_back(found->second);
  }
}

std::vector<JsonObject> load_events(const std::string& path, std::string_view type) {
  std::vector<JsonObject> events;
  std::ifstream file(path);
  // A last line with no end is still being written.
  for (std::string line; std::getline(file, line) && !file.eof();) {
    JsonObject event = JsonObject::parse(line);
    if (type.empty() || event.text("type") == type) events.push_back(std::move(event));
  }
  return events;
}

}  // namespace powermeter::test
