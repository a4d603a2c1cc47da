#include <iterator>

#include <fmt/format.h>

#include "drivers/base/text.hpp"
#include "service/protocols/http/client.hpp"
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
  InfluxSink(HttpUrl url, const std::string& token, const std::string& host)
      : url_(std::move(url)), authorization_(token.empty() ? "" : "Token " + token), host_(influx_tag(host)) {}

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
    if (!client_) client_.emplace(url_.address, authorization_, stop);
    const int status = client_->ask("POST", url_.target, text, Channel::stall_limit);
    const std::string answer = client_->read_all(Channel::stall_limit);
    if (status / 100 == 2) return;
    const std::string failure = fmt::format("it answered {} {}", status, printable(trim(answer), 300));
    // A server also says 400 to a wrong address, which the admin can fix before anything is lost.
    if (status == 422 || (status == 400 && answer.find("partial write") != std::string::npos))
      throw PointsRejected(failure);
    throw Error(failure);
  }

 private:
  HttpUrl url_;
  std::string authorization_;
  std::string host_;

  std::optional<HttpClient> client_;
};

}  // namespace

std::unique_ptr<Sink> make_influx_sink(HttpUrl url, const std::string& token, const std::string& host) {
  const Target target = Target::parse(url.target);
  if (target.path.empty() || url.target.find(' ') != std::string::npos) {
    throw InputError(fmt::format("--influx needs the address for writing, such as {}/write?db=power", url.origin()));
  }
  const auto precision = target.query.find("precision");
  if (precision != target.query.end() && precision->second != "ns" && precision->second != "n")
    throw InputError("--influx: times are in nanoseconds, so leave the precision out");
  return std::make_unique<InfluxSink>(std::move(url), token, host);
}

}  // namespace powermeter::service
