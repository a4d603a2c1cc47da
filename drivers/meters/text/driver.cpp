#include "drivers/meters/text/driver.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "drivers/base/text.hpp"
#include "drivers/meters/text/line_decoder.hpp"
#include "drivers/meters/text/suggestion.hpp"
#include "drivers/meters/text/turns.hpp"
#include "drivers/stream/facts.hpp"
#include "drivers/stream/quantities.hpp"
#include "drivers/timing/envelope.hpp"

namespace powermeter::text {
namespace {

using namespace std::chrono_literals;

/// As bytes at a wrong baud rate do.
bool looks_garbled(std::string_view text) {
  const auto is_odd = [](char letter) {
    return (letter < ' ' || letter > '~') && std::string_view("\t\r\n").find(letter) == std::string_view::npos;
  };
  return 5 * static_cast<std::size_t>(std::ranges::count_if(text, is_odd)) > text.size();
}

class SketchDriver final : public Driver {
 public:
  explicit SketchDriver(const Request& request)
      : baud_(request.port.baud),
        fields_(Fields::parse(request.options.at("fields"))),
        given_cycle_(parse_cycle(request.options.at("cycle"), 0s, 10min).value_or(0s)),
        cycle_seconds_(cycle_in(request.report, given_cycle_ > 0s ? to_seconds(given_cycle_) : 1)),
        decoder_(fields_) {
    for (const Quantity quantity : request.quantities) {
      const auto has_it = [&](const Fields::Source& line) {
        return line.fields.at(static_cast<std::size_t>(quantity)).has_value();
      };
      if (quantity != Quantity::watts && std::ranges::none_of(fields_.lines, has_it))
        throw InputError(fmt::format("--quantities: none of --fields is in {}", name_of(quantity).symbol));
    }
  }

  [[nodiscard]] WireFormat format() const override {
    WireFormat format{std::vector<int>(std::max<std::size_t>(fields_.lines.size(), 1)),
                      16,
                      cycle_seconds_,
                      {quantities.begin(), quantities.end()}};
    std::iota(format.lines.begin(), format.lines.end(), 0);
    format.counts_misfits = true;
    return format;
  }

  Decoder& decoder() override { return decoder_; }

  [[nodiscard]] Inventory inventory() const override {
    Inventory inventory;
    for (const int line : format().lines)
      inventory.lines.push_back(
          {line, fields_.lines.empty() ? "" : fields_.lines[static_cast<std::size_t>(line)].name, std::nullopt});
    return inventory;
  }

  std::string inquire(Link& link) override { return format_facts({{"cycle", fmt::format("{:.2g}", listen(link))}}); }

  void start(Link& link) override {
    if (link.unread().empty()) listen(link);
  }

  void stop(Link& /*link*/) override {}

  void check_sample(Bytes start, const std::string& name) const override {
    if (!is_readable(as_text(start)))
      throw InputError(fmt::format("cannot read {}: {}", name, explain_mismatch(start)));
  }

  [[nodiscard]] std::string explain_mismatch(Bytes sample) const override {
    if (looks_garbled(as_text(sample)))
      return fmt::format("its bytes are no text; check --device, or try --baud {}", baud_ == 9600 ? 115200 : 9600);
    const Survey survey = Survey::of(as_text(sample), fields_, true);
    if (Turns turns = Turns::of(as_text(sample), fields_, survey); !turns.problem.empty())
      return std::move(turns.problem);
    const std::string& problem = survey.problem;
    return fmt::format("{}; {}",
                       problem.empty()
                           ? "too few readings came to show its pace. If they are rarer than every 2 s, give --cycle"
                           : problem,
                       suggest_fields(as_text(sample)));
  }

 private:
  [[nodiscard]] bool is_readable(std::string_view text) const {
    const Survey survey = Survey::of(text, fields_, true);
    return survey.problem.empty() && Turns::of(text, fields_, survey).problem.empty();
  }

  /// Until the readings show their pace, and whether they are of one sensor. Returns the seconds between them.
  double listen(Link& link) const {
    // What has piled up in an adapter has no time, and a reading that is under way has no start.
    if (!link.discard_until_quiet(20ms, 300ms)) link.read_line(200ms);
    // A board that resets when its port is opened takes 2 s.
    const Nanos deadline = link.now() + 2500ms + 2 * std::max<Nanos>(given_cycle_, 2s);
    std::vector<Nanos> times;
    bool knows_turns = false;
    const auto has_enough = [&] {
      if (fields_.fields.empty()) return std::ranges::count(link.unread(), '\n') > 12;
      return knows_turns && times.size() > 1 && times.back() - times.front() > (times.size() > 3 ? 300ms : 1500ms);
    };
    for (std::size_t known = 0, looked_at = 0; !has_enough() && known <= Survey::most_bytes;
         known = link.unread().size()) {
      const Bytes bytes = link.peek(known + 1, deadline - link.now());
      if (bytes.size() == known) break;
      // Each look goes through all the bytes, so those of a quick sketch are looked at more and more rarely.
      if (bytes.size() < looked_at + looked_at / 8 || as_text(bytes).find('\n', looked_at) == std::string_view::npos)
        continue;
      looked_at = bytes.size();
      times = times_of_readings(link, InputEnd::more);
      const Survey survey = Survey::of(as_text(bytes), fields_, false);
      if (survey.is_settled && !survey.problem.empty()) break;
      knows_turns = Turns::of(as_text(bytes), fields_, survey).is_settled;
    }
    times = times_of_readings(link, InputEnd::stopped);
    if (times.size() < 2 || !is_readable(as_text(link.unread()))) fail(link);
    return pace_of(times);
  }

  [[noreturn]] void fail(const Link& link) const {
    const std::string start = fmt::format("no readings come from {} at {} baud: ", link.port().name(), baud_);
    if (link.unread().empty())
      throw Error(start + "the port is silent; check that the sketch runs, and give --cycle if it prints rarely");
    if (fields_.fields.empty() && !looks_garbled(as_text(link.unread())))
      throw InputError(explain_mismatch(link.unread()));
    throw Error(start + explain_mismatch(link.unread()));
  }

  [[nodiscard]] std::vector<Nanos> times_of_readings(const Link& link, InputEnd end) const {
    LineDecoder decoder(fields_);
    std::vector<double> values(format().cells());
    std::vector<Nanos> times;
    auto read = link.reads().begin();
    for (std::size_t used = 0, arrived = 0; used < link.unread().size();) {
      const Decoded step = decoder.decode(link.unread().subspan(used), end, {nullptr, values.data(), 1});
      if (step.consumed() == 0) break;
      for (used += step.consumed(); arrived + read->size < used; ++read) arrived += read->size;
      if (step.frames > 0) times.push_back(read->time);
    }
    return times;
  }

  /// Over stretches that are long beside an adapter's packets.
  static double pace_of(const std::vector<Nanos>& times) {
    std::vector<double> paces;
    for (std::size_t from = 0, to = 1; to < times.size(); ++to) {
      if (times[to] - times[from] < 50ms) continue;
      paces.push_back(to_seconds(times[to] - times[from]) / static_cast<double>(to - from));
      from = to;
    }
    return paces.empty() ? 0.001 : median(paces);
  }

  int baud_;
  Fields fields_;
  Nanos given_cycle_;
  double cycle_seconds_;
  LineDecoder decoder_;
};

}  // namespace

std::unique_ptr<Driver> make_driver(const Request& request) {
  return std::make_unique<SketchDriver>(request);
}

}  // namespace powermeter::text
