#pragma once

#include "analysis/energy/sections.hpp"
#include "analysis/logs/log_set.hpp"
#include "analysis/logs/slice_archive.hpp"
#include "service/page/page_routes.hpp"

namespace powermeter::service {

/// Answers the daemon's page from finished logs.
class LogViewer {
 public:
  /// Reads them once. Throws `InputError` or `Error`.
  explicit LogViewer(const ReportRequest& request);

  void answer(const HttpMessage& request, Reply& reply) const;

  [[nodiscard]] const std::vector<Warning>& warnings() const { return warnings_; }

 private:
  struct Meter {
    MeterNames names;
    Json setup;
    std::vector<Loss> losses;
    std::vector<Event> faults;
  };

  [[nodiscard]] Json describe() const;
  [[nodiscard]] Json energy(std::size_t meter, const Span& window) const;
  [[nodiscard]] std::string events(const Meter& meter, const Span& window) const;

  std::string title_;
  Span span_{};
  std::vector<Meter> meters_;
  SliceArchive archive_;
  std::vector<Sections::Section> sections_;
  std::vector<Event> markers_;
  std::vector<Warning> warnings_;
  Time means_until_{};
};

}  // namespace powermeter::service
