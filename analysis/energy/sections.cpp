#include "analysis/energy/sections.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "drivers/base/text.hpp"

namespace powermeter {

std::optional<Sections::Change> Sections::follow(const Event& marker) {
  if (marker.edge == Event::Edge::none) return std::nullopt;
  const auto known = index_of_.find(marker.message);
  if (marker.edge == Event::Edge::begin) {
    if (known == index_of_.end() && sections_.size() == most_sections) {
      too_many_.add(marker.message);
      return std::nullopt;
    }
    const std::size_t index = index_of_.emplace(marker.message, sections_.size()).first->second;
    if (index == sections_.size()) sections_.push_back({marker.message, {}});
    Section& section = sections_[index];
    open_.push_back(index);
    if (section.depth++ > 0) return Change{index, false};
    // Markers from several processes can overtake each other by a little.
    const Time from = section.spans.empty() ? marker.time : std::max(marker.time, section.spans.back().to);
    section.spans.push_back({from, Time::max()});
    return Change{index, true};
  }

  if (marker.message.empty() ? open_.empty() : known == index_of_.end() || sections_[known->second].depth == 0) {
    if (too_many_.count == 0) never_begun_.add(marker.message);
    return std::nullopt;
  }
  const std::size_t index = marker.message.empty() ? open_.back() : known->second;
  open_.erase(std::find(open_.rbegin(), open_.rend(), index).base() - 1);
  Section& section = sections_[index];
  if (--section.depth == 0) section.spans.back().to = std::max(marker.time, section.spans.back().from);
  return Change{index, section.depth == 0};
}

std::vector<Event> Sections::missing_ends(Time time) {
  std::vector<Event> ends;
  for (const std::size_t index : open_) {
    never_ended_.add(sections_[index].name);
    ends.push_back(
        {.type = Event::Type::marker, .time = time, .message = sections_[index].name, .edge = Event::Edge::end});
  }
  std::reverse(ends.begin(), ends.end());
  return ends;
}

std::vector<Warning> Sections::warnings() const {
  std::vector<Warning> warnings;
  const auto add = [&](const MarkerMistake& mistake, std::string_view what) {
    if (mistake.count == 0) return;
    warnings.push_back(
        {"section",
         fmt::format("{} {}{}",
                     mistake.first_name.empty() ? "a section" : "the section '" + printable(mistake.first_name) + "'",
                     what, mistake.count > 1 ? fmt::format(" (and {} more)", mistake.count - 1) : "")});
  };
  add(never_begun_, "was ended but never begun");
  add(never_ended_, "was never ended, so it counts up to the end");
  add(too_many_, "is left out, being past the limit of 20,000 names");
  return warnings;
}

double total_seconds(std::span<const Span> spans) {
  Time sum{};
  for (const Span& span : spans) sum += span.to - span.from;
  return seconds_between({}, sum);
}

std::vector<Span> clip(std::span<const Span> spans, const Span& limits) {
  std::vector<Span> inside;
  for (const Span& span : spans) {
    const Span part = overlap_of(span, limits);
    if (part.from < part.to || (part.from == part.to && span.from == span.to)) inside.push_back(part);
  }
  return inside;
}

}  // namespace powermeter
