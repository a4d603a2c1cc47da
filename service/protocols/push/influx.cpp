#include <iterator>

#include <fmt/format.h>

#include "drivers/base/text.hpp"
#include "service/protocols/http/web_client.hpp"
#include "service/protocols/push/sink.hpp"

namespace powermeter::service {
namespace {

/// The protocol cannot carry a line end in a tag, and servers disagree about backslashes.
std::string influx_tag(std::string_view name) {
  std::string tag;
  for (const char letter : name) {
    if (letter == ',' || letter == '=' || letter == ' ') tag += '\\';
    tag += letter == '\\' || static_cast<unsigned char>(letter) < ' ' ? '_' : letter;
  }
  return tag;
}

class InfluxSink final : public Sink {
 public:
  InfluxSink(const HttpUrl& url, const std::string& token, const std::string& host)
      : url_(url.origin() + url.target),
        host_(influx_tag(host)),
        client_(token.empty() ? "" : "Token " + token, "text/plain; charset=utf-8", std::chrono::seconds(30)) {}

  [[nodiscard]] std::string_view kind() const override { return "influx"; }

  [[nodiscard]] std::vector<std::string> name_series(const std::string& meter,
                                                     const std::vector<Line>& lines) const override {
    std::vector<std::string> keys = distinct_names(lines, influx_tag);
    for (std::string& key : keys)
      key = fmt::format("powermeter,host={},line={},meter={}", host_, key, influx_tag(meter));
    return keys;
  }

  void append(const std::vector<std::string>& series, const MeterSums& sums, const Span& interval,
              std::string& out) const override {
    const auto to = std::back_inserter(out);
    const double micros = interval.is_empty() ? sums.micros : static_cast<double>(interval.length().count());
    for (std::size_t line = 0; line < sums.lines.size(); ++line) {
      const LineSum& sum = sums.lines[line];
      if (sum.counted() == 0) continue;
      fmt::format_to(to, "{} watts={:.9g},joules={:.9g}", series[line], sum.mean_watts(), sum.joules());
      if (!interval.is_empty()) fmt::format_to(to, ",coverage={:.9g}", sum.measured / micros);
      if (sum.estimated > 0) fmt::format_to(to, ",estimated={:.9g}", sum.estimated / micros);
      fmt::format_to(to, " {}000\n", sums.span.to.time_since_epoch().count());
    }
  }

  void deliver(std::string_view text, const Flag& stop) override {
    const WebAnswer answer = client_.post(url_, text, std::size_t{4} << 20U, stop);
    const std::string_view body = trim(answer.body);
    // InfluxDB 2 answers a mistyped path with 200 and its web page.
    if (answer.status / 100 == 2 && body.empty()) return;

    // Any other refusal is one that an admin can lift: a limit, a token, a missing bucket, or a field of another type.
    const auto says = [&](std::string_view words) { return body.find(words) != std::string_view::npos; };
    const bool is_too_old =
        says("beyond retention policy") || says("outside retention policy") || says("outside of the retention period");
    using Remedy = PushRefused::Remedy;
    throw PushRefused(
        answer.status / 100 == 2
            ? fmt::format("it answered {} with a page, as no database does; check the address", answer.status)
            : fmt::format("it answered {} {}", answer.status, printable(body, 300)),
        answer.status == 413 ? Remedy::send_less
        : is_too_old         ? Remedy::none
                             : Remedy::try_again,
        answer.retry_after);
  }

 private:
  std::string url_;
  std::string host_;
  WebClient client_;
};

}  // namespace

std::unique_ptr<Sink> make_influx_sink(const HttpUrl& url, const std::string& token, const std::string& host) {
  const Target target = Target::parse(url.target);
  if (target.path.empty() || url.target.find(' ') != std::string::npos) {
    throw InputError(fmt::format("--influx needs the address for writing, such as {}/write?db=power", url.origin()));
  }
  const auto precision = target.query.find("precision");
  if (precision != target.query.end() && precision->second != "ns" && precision->second != "n")
    throw InputError("--influx: times are in nanoseconds, so leave the precision out");
  return std::make_unique<InfluxSink>(url, token, host);
}

}  // namespace powermeter::service
