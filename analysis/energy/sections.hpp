#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/energy/warning.hpp"
#include "drivers/base/time_span.hpp"

namespace powermeter {

inline constexpr std::size_t most_sections = 20000;

/// Pairs markers into sections. A section is all the time in which its name is open, however often and however deep.
class Sections {
 public:
  struct Section {
    std::string name;
    std::vector<Span> spans;  ///< The last one ends at `Time::max()` while it is open.
    int depth = 0;
  };

  struct Change {
    std::size_t section = 0;
    bool is_span_edge = false;  ///< It is not, inside a section of the same name.
  };

  /// An end with no label closes the innermost section. Nothing if the marker changes none.
  std::optional<Change> follow(const Event& marker);

  /// The markers that would end what is still open, innermost first. Each is warned of.
  std::vector<Event> missing_ends(Time time);

  /// In the order of their first beginning.
  [[nodiscard]] const std::vector<Section>& all() const { return sections_; }
  [[nodiscard]] std::vector<Warning> warnings() const;

 private:
  struct MarkerMistake {
    std::string first_name;
    std::size_t count = 0;

    void add(const std::string& name) {
      if (count++ == 0) first_name = name;
    }
  };

  std::vector<Section> sections_;
  std::map<std::string, std::size_t> index_of_;
  std::vector<std::size_t> open_;
  MarkerMistake never_begun_;
  MarkerMistake never_ended_;
  MarkerMistake too_many_;
};

double total_seconds(std::span<const Span> spans);

/// The parts of `spans` that lie within `limits`.
std::vector<Span> clip(std::span<const Span> spans, const Span& limits);

}  // namespace powermeter
