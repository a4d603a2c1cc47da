#include <sys/socket.h>

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "drivers/base/text.hpp"
#include "service/protocols/net/channel.hpp"
#include "service/protocols/push/sink.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

// Graphite takes a point for its whole interval, so one with a hole is left out, to show as one.
constexpr double least_coverage = 0.99;

class GraphiteSink final : public Sink {
 public:
  GraphiteSink(TcpAddress address, const std::string& host)
      : address_(std::move(address)), host_(graphite_name(host)) {}

  [[nodiscard]] std::string_view kind() const override { return "graphite"; }

  [[nodiscard]] std::vector<std::string> name_series(const std::string& meter,
                                                     const std::vector<Line>& lines) const override {
    std::vector<std::string> paths = distinct_names(lines, graphite_name);
    paths.emplace_back("SUM");
    for (std::string& path : paths) path = fmt::format("servers.{}.{}.{}", host_, graphite_name(meter), path);
    return paths;
  }

  void append(const std::vector<std::string>& series, const MeterSums& sums, const Span& interval,
              std::string& out) const override {
    const auto slot = std::chrono::floor<std::chrono::seconds>(interval.from).time_since_epoch().count();
    const double enough = least_coverage * static_cast<double>(interval.length().count());
    const auto add = [&](const std::string& path, const EnergySum& sum) {
      if (sum.counted() >= enough)
        fmt::format_to(std::back_inserter(out), "{} {:.9g} {}\n", path, sum.mean_watts(), slot);
    };
    for (std::size_t line = 0; line < sums.lines.size(); ++line) add(series[line], sums.lines[line]);
    // A line with no values does not blank the total, but one with a hole would make it too low.
    const auto has_hole = [&](const LineSum& line) {
      return line.counted() > 0 && line.counted() + line.absent < enough;
    };
    if (std::none_of(sums.lines.begin(), sums.lines.end(), has_hole)) add(series.back(), sums.total);
  }

  /// The protocol has no answer, but a server closes its end only once it has read to ours.
  void deliver(std::string_view text, const Flag& stop) override {
    const UniqueFd socket = connect_socket(address_, address_.host_and_port(), stop);
    const Channel channel(socket.get(), stop);
    channel.write(text);
    ::shutdown(socket.get(), SHUT_WR);
    std::array<char, 64> answer{};
    if (const std::size_t size = channel.read(answer, boot_time() + Channel::stall_limit); size > 0)
      throw Error(fmt::format("it answered '{}', and carbon never answers; is that its plaintext port?",
                              printable(split({answer.data(), size}, '\n').front())));
    if (!channel.is_delivered()) throw Error("it has not read what was sent");
  }

 private:
  TcpAddress address_;
  std::string host_;
};

}  // namespace

std::string graphite_name(std::string_view name) {
  std::string step;
  for (const char letter : name) {
    const bool continues_character = (static_cast<unsigned char>(letter) & 0xC0U) == 0x80;
    if (!continues_character) step += percent_encode({&letter, 1}).size() == 1 ? letter : '_';
  }
  return step.empty() ? "_" : step;
}

std::unique_ptr<Sink> make_graphite_sink(TcpAddress address, const std::string& host) {
  return std::make_unique<GraphiteSink>(std::move(address), host);
}

}  // namespace powermeter::service
