#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include <powermeter/samples.hpp>

// What `stream` says to the person at the terminal.

namespace powermeter::cli {

inline constexpr std::string_view calibration_advice =
    "with no calibration, these are raw counts. For watts, run `powermeter calibrate` or `powermeter import-pmlib`, "
    "or give --calibration a CSV table with the columns line,name,voltage,slope,offset";

/// Words events, but each cause of a gap only once.
class EventMessages {
 public:
  /// Empty if there is nothing new to say.
  std::string describe(const Event& event);

  /// For a command that shows its own count of lost frames: of the gaps, only a broken link is news.
  std::string describe_unless_counted(const Event& event);

 private:
  std::set<Event::Cause> told_;
  std::set<Event::Type> told_types_;
  std::set<std::string> told_reasons_;
};

struct StreamFigures {
  Totals totals;
  std::uint64_t frames_written = 0;
  double seconds = 0;  ///< From the first of those to the last.
  bool clipping_empties_cells = false;
};

std::string status_line(double elapsed_seconds, const StreamFigures& figures, std::optional<double> watts);
std::string summary_line(const StreamFigures& figures, const std::map<std::string, int>& warnings);

}  // namespace powermeter::cli
