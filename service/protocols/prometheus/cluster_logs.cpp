#include "service/protocols/prometheus/cluster_logs.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "service/protocols/api/host_names.hpp"
#include "service/protocols/prometheus/download.hpp"
#include "service/protocols/prometheus/series_rows.hpp"

namespace powermeter::service {
namespace {

// Enough for the samples that decide the energy at each end, even if those are minutes apart.
constexpr std::chrono::minutes fetched_margin(15);

/// The series of one meter in one scrape target, which have the same times.
struct ScrapedMeter {
  std::string node;
  std::string meter;
  std::map<Labels, LineSeries> lines{};
};

std::string label_of(const Labels& labels, const std::string& name) {
  const auto found = labels.find(name);
  return found == labels.end() ? "" : found->second;
}

Span absolute_window(ReportRequest& request) {
  if (!request.from) throw InputError("--prometheus needs --from, such as -1d or a date");
  const Time now = to_time(HostClock().now());
  const auto settle = [&](std::optional<TimeSpec>& spec) {
    if (spec && spec->base == TimeSpec::Base::first_row)
      throw InputError("with --prometheus, a time is a date, Unix seconds, or such as -1d for that long ago");
    const Time time = !spec ? now : spec->base == TimeSpec::Base::last_row ? now + spec->offset : Time(spec->offset);
    spec = {TimeSpec::Base::epoch, time.time_since_epoch()};
    return time;
  };
  const Span window{settle(request.from), settle(request.to)};
  if (window.is_empty() || window.from >= now)
    throw InputError(fmt::format("--from, {}, is not before --to and now", format_time(window.from)));
  if (window.length() > std::chrono::days(400)) throw InputError("the window is longer than the limit of 400 days");
  return {window.from - fetched_margin, std::min(window.to + fetched_margin, now)};
}

std::vector<ScrapedMeter> group_series(const SeriesSpool& spool, const std::string& node_label, bool has_counters) {
  std::map<std::array<std::string, 4>, ScrapedMeter> meters;
  for (const auto& [labels, series] : spool.series()) {
    const std::string name = label_of(labels, "__name__");
    if (!has_counters && name.ends_with("_total"))
      throw InputError(
          fmt::format("--query must give watts, and {0} is a counter; for one of joules, write rate({0}[1m])",
                      printable(name, 200)));
    const std::string target = label_of(labels, node_label);
    if (target.empty() && spool.series().size() > 1) {
      throw InputError(fmt::format("a series has no label '{}'; --node-label takes one of: {}", printable(node_label),
                                   printable(join(labels, ", ", &Labels::value_type::first), 400)));
    }
    const std::string node = target.empty() ? "all" : HostNames::name_in(target);
    const std::string meter = label_of(labels, "meter");
    Labels line = labels;
    if (has_counters) line.erase("__name__");
    const auto counter =
        has_counters ? std::find(counter_names.begin(), counter_names.end(), name) - counter_names.begin() : 0;
    if (counter == std::ssize(counter_names)) continue;
    meters.try_emplace({node, meter, label_of(labels, "instance"), label_of(labels, "job")}, ScrapedMeter{node, meter})
        .first->second.lines[line]
        .at(static_cast<std::size_t>(counter)) = &series;
  }
  std::vector<ScrapedMeter> usable;
  for (auto& entry : meters) {
    // It takes two samples to tell any energy.
    std::erase_if(entry.second.lines,
                  [](const auto& line) { return line.second.front() == nullptr || line.second.front()->samples < 2; });
    if (!entry.second.lines.empty()) usable.push_back(std::move(entry.second));
  }
  return usable;
}

/// By our label, and by any others in which the meter's lines differ.
std::string name_line(const ScrapedMeter& meter, const Labels& labels) {
  std::vector<std::string> parts;
  for (const auto& label : labels) {
    const auto differs = [&](const auto& other) { return label_of(other.first, label.first) != label.second; };
    if (label.first == "line" || std::any_of(meter.lines.begin(), meter.lines.end(), differs))
      parts.push_back(label.second);
  }
  return parts.empty() ? "power" : join(parts, " ");
}

FetchedLog log_of(const ScrapedMeter& meter, std::string name, const std::shared_ptr<const SeriesSpool>& spool,
                  bool has_counters) {
  FetchedLog log{std::move(name), {}, {}, {}, meter.node};
  std::vector<LineSeries> series;
  std::set<std::string> names;
  for (const auto& [labels, line] : meter.lines) {
    std::string line_name = name_line(meter, labels);
    while (!names.insert(line_name).second) line_name += '\'';
    const std::optional<int> number =
        line_name.starts_with("line") ? parse_integer<int>(line_name.substr(4)) : std::nullopt;
    log.lines.push_back({number.value_or(static_cast<int>(series.size())), line_name, {}});
    series.push_back(line);
  }
  if (has_counters) log.stated = StatedColumns::of_means(log.lines);
  log.open = [=] { return has_counters ? read_counters(spool, series) : read_watts(spool, series); };
  return log;
}

}  // namespace

void fetch_cluster_logs(const ClusterQuery& query, ReportRequest& request) {
  const HttpUrl& server = query.server.value();
  const std::string typed(trim(query.query));
  const bool has_counters = typed.empty() || (typed.starts_with('{') && is_series_selector(typed) &&
                                              typed.find("__name__") == std::string::npos);
  const std::string asked = has_counters ? fmt::format(R"({{__name__=~"{}",{})", join(counter_names, "|"),
                                                       typed.empty() ? "}" : typed.substr(1))
                                         : typed;
  const Span window = absolute_window(request);

  const auto spool = std::make_shared<SeriesSpool>();
  request.warnings = download_series(server, asked, window, *spool, request.on_progress);
  const std::vector<ScrapedMeter> meters = group_series(*spool, query.node_label, has_counters);
  if (meters.empty()) {
    throw InputError(
        fmt::format("{} has no samples of {} from {} to {}", server.origin(),
                    has_counters ? "powermeter's counters" + (typed.empty() ? "" : " with " + typed) : typed,
                    format_time(window.from + fetched_margin), format_time(Time(request.to.value().offset))));
  }

  std::map<std::string, std::size_t> meters_of_node;
  for (const ScrapedMeter& meter : meters) ++meters_of_node[meter.node];
  std::set<std::string> names;
  const ScrapedMeter* added_up = nullptr;
  for (const ScrapedMeter& meter : meters) {
    const bool has_others = meters_of_node[meter.node] > 1;
    std::string name = has_others && !meter.meter.empty() ? meter.node + ":" + meter.meter : meter.node;
    for (std::size_t number = 2; !names.insert(name).second; ++number)
      name = fmt::format("{}:{}:{}", meter.node, meter.meter, number);
    request.fetched.push_back(log_of(meter, name, spool, has_counters));
    if (added_up == nullptr && !has_counters && meter.lines.size() > 1) added_up = &meter;
  }
  request.logs = {server.origin()};

  if (added_up != nullptr) {
    request.warnings.push_back(
        {"series_added",
         fmt::format("{} has several series, which are added up; if one holds another, choose with --query",
                     printable(added_up->node))});
  }
  if (!is_series_selector(asked)) {
    request.warnings.push_back({"filled_by_server",
                                "in an expression the server fills gaps of up to 5 minutes with the last value, and "
                                "those pass for measured; a plain name with labels has no such doubt"});
  }
}

}  // namespace powermeter::service
