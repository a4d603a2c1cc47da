#include "service/protocols/prometheus/download.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "drivers/base/text.hpp"
#include "drivers/recording/event_format.hpp"
#include "service/protocols/http/client.hpp"
#include "service/protocols/http/web_client.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

constexpr const char* server_token_variable = "POWERMETER_PROMETHEUS_TOKEN";
constexpr Micros expression_step = 15s;
constexpr Micros usual_lookback = 5min;
constexpr std::size_t samples_in_a_page = 400000;
constexpr std::size_t largest_page_bytes = std::size_t{64} << 20U;

/// A server repeats a series' last value for some minutes after it has ended. In an expression those look like samples,
/// so the equal values just before a gap are left out.
class RepeatFilter {
 public:
  /// Replaces `samples` by those that are now certain.
  void pass(std::vector<SeriesSample>& samples) {
    for (const SeriesSample& sample : std::exchange(samples, {})) {
      if (last_ && sample.time <= last_->time) continue;
      const bool goes_on = last_ && sample.time - last_->time <= expression_step;
      const bool is_repeat = goes_on && sample.value == last_->value;
      last_ = sample;
      if (is_repeat) {
        held_.push_back(sample);
        if (sample.time - held_.front().time < usual_lookback) continue;
        samples.push_back(held_.front());
        held_.erase(held_.begin());
        continue;
      }
      if (goes_on) samples.insert(samples.end(), held_.begin(), held_.end());
      held_.clear();
      samples.push_back(sample);
    }
  }

  /// Those that no gap has followed up to `end`.
  [[nodiscard]] std::span<const SeriesSample> rest(Time end) const {
    return last_ && end - last_->time < expression_step ? held_ : std::span<const SeriesSample>();
  }

 private:
  std::optional<SeriesSample> last_;
  std::vector<SeriesSample> held_;
};

class Download {
 public:
  Download(const HttpUrl& server, std::string query, SeriesSpool& spool)
      : name_(server.origin() + server.target.substr(0, server.target.find_last_not_of('/') + 1)),
        query_(std::move(query)),
        is_raw_(is_series_selector(query_)),
        spool_(spool),
        client_(bearer(), "application/x-www-form-urlencoded", 5min) {}

  std::vector<Warning> run(Span window, const std::function<void(double)>& on_progress) {
    const Micros grain = is_raw_ ? 1s : expression_step;
    window = {next_multiple(window.from, grain) - grain, next_multiple(window.to, grain) - grain};
    // Prometheus gives at most 11,000 steps.
    Micros longest = is_raw_ ? Micros(std::chrono::days(7)) : 10000 * grain;
    Micros length = 60s;
    for (Time from = window.from; from < window.to;) {
      on_progress(seconds_between(window.from, from) / seconds_between(window.from, window.to));
      const Span page{from, std::min(from + length, window.to)};
      const std::optional<std::size_t> samples = fetch(page, page.length() > grain);
      if (!samples) {
        length = longest = page.length() / 2 / grain * grain;
        continue;
      }
      from = page.to;
      const double growth = std::min(static_cast<double>(samples_in_a_page) / static_cast<double>(*samples + 1), 4.0);
      length = std::clamp<Micros>(std::llround(growth * static_cast<double>(length / grain)) * grain, grain, longest);
    }
    for (const auto& [labels, filter] : filters_) spool_.add(labels, filter.rest(window.to));
    return std::move(warnings_);
  }

 private:
  static std::string bearer() {
    const std::string token = token_from_environment(server_token_variable);
    return token.empty() ? "" : "Bearer " + token;
  }

  /// Returns how many samples there were, or nothing if a shorter page is worth a try.
  std::optional<std::size_t> fetch(const Span& page, bool may_shorten) {
    WebAnswer answer;
    try {
      answer = ask_when_it_has_time(page);
    } catch (const Error& error) {
      if (may_shorten && error.code() == "too_large") return std::nullopt;
      throw Error(fmt::format("{}: {}", name_, error.what()));
    }
    if (answer.status == 200) return take(answer.body);
    // Servers differ in how they say that a query is past their limits of samples, memory or time.
    if (may_shorten && (answer.status == 400 || answer.status == 413 || answer.status == 422 || answer.status >= 500))
      return std::nullopt;

    const nlohmann::json json = nlohmann::json::parse(answer.body, nullptr, false);
    const bool has_reason = json.contains("error") && json["error"].is_string();
    const std::string message =
        fmt::format("{} answered {}: {}", name_, answer.status,
                    printable(has_reason ? json["error"].get<std::string>() : trim(answer.body), 500));
    if (answer.status == 401 || answer.status == 403)
      throw Error(fmt::format("{}; its token goes in ${}", message, server_token_variable));
    if (answer.status >= 429) throw Error(message);
    throw InputError(message + (answer.status == 404 ? "; --prometheus takes the address before /api/v1" : ""));
  }

  WebAnswer ask_when_it_has_time(const Span& page) {
    constexpr int most_attempts = 5;
    const std::string form =
        is_raw_
            ? fmt::format("query={}&time={}", percent_encode(fmt::format("{}[{}s]", query_, page.length() / 1s + 1)),
                          format_seconds(page.to))
            : fmt::format("query={}&start={}&end={}&step={}", percent_encode(query_),
                          format_seconds(page.from + expression_step), format_seconds(page.to), expression_step / 1s);
    for (int attempt = 1;; ++attempt) {
      WebAnswer answer = client_.post(name_ + (is_raw_ ? "/api/v1/query" : "/api/v1/query_range"), form + "&nocache=1",
                                      largest_page_bytes, never_);
      if (attempt == most_attempts || (answer.status != 429 && answer.retry_after == 0s)) return answer;
      static_cast<void>(never_.sleep(std::clamp<std::chrono::seconds>(answer.retry_after, attempt * 1s, 60s)));
    }
  }

  std::size_t take(const std::string& body) try {
    // Each series is dropped once it is spooled, since all at once take ten times the text.
    std::size_t count = 0;
    const auto on_part = [&](int depth, nlohmann::json::parse_event_t event, const nlohmann::json& part) {
      if (depth > 8) throw Error(name_ + " answers with JSON that is nested too deeply");
      if (depth != 3 || event != nlohmann::json::parse_event_t::object_end || !part.contains("metric")) return true;
      count += take_series(part.at("metric"), part.at("values"));
      return false;
    };
    const nlohmann::json json = nlohmann::json::parse(body, on_part);
    if (json.at("data").at("resultType") != "matrix") throw InputError("--query must give series");
    if (json.value("isPartial", false))
      add_if_new(warnings_, {"server_warning", "the server says that its answer is partial", true});
    for (const nlohmann::json& text : json.value("warnings", nlohmann::json::array()))
      add_if_new(warnings_, {"server_warning", "the server says: " + printable(text.get<std::string>(), 400), true});
    return count;
  } catch (const nlohmann::json::exception&) {
    throw Error(name_ + " does not answer as Prometheus does; is that its address?");
  }

  std::size_t take_series(const Labels& labels, const nlohmann::json& values) {
    std::vector<SeriesSample> samples;
    for (const nlohmann::json& pair : values) {
      const Time time(to_micros(std::clamp(pair.at(0).get<double>(), 0.0, 1e11)));
      const std::optional<double> value = parse_number(pair.at(1).get_ref<const std::string&>());
      // A server that does not deduplicate has a sample twice that was pushed twice.
      if (value && (samples.empty() || time > samples.back().time)) samples.push_back({time, *value});
    }
    if (!is_raw_) filters_[labels].pass(samples);
    spool_.add(labels, samples);
    return values.size();
  }

  std::string name_;
  std::string query_;
  bool is_raw_;
  SeriesSpool& spool_;
  WebClient client_;
  Flag never_;
  std::map<Labels, RepeatFilter> filters_;
  std::vector<Warning> warnings_;
};

}  // namespace

bool is_series_selector(std::string_view query) {
  constexpr std::string_view name_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:";
  const std::string_view labels = trim(query.substr(std::min(query.find_first_not_of(name_letters), query.size())));
  if (!labels.starts_with('{')) return labels.empty();
  char quote = 0;
  for (std::size_t at = 0; at < labels.size(); ++at) {
    if (quote == 0 && labels[at] == '}') return at + 1 == labels.size();
    if (quote != 0 && quote != '`' && labels[at] == '\\') {
      ++at;
    } else if (quote == 0 ? std::string_view("\"'`").find(labels[at]) != std::string_view::npos : labels[at] == quote) {
      quote = quote == 0 ? labels[at] : '\0';
    }
  }
  return false;
}

std::vector<Warning> download_series(const HttpUrl& server, const std::string& query, const Span& window,
                                     SeriesSpool& spool, const std::function<void(double)>& on_progress) {
  return Download(server, query, spool).run(window, on_progress);
}

}  // namespace powermeter::service
