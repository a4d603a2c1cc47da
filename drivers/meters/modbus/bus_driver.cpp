#include "drivers/meters/modbus/bus_driver.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "drivers/base/text.hpp"
#include "drivers/calibration/lines.hpp"
#include "drivers/stream/facts.hpp"

namespace powermeter::modbus {
namespace {

using namespace std::chrono_literals;

// These meters work out new values about so often, and nothing marks them.
constexpr Nanos update_interval = 1s;
// No fraction of that, so that the requests fall at ever other points of the updates.
constexpr Nanos watch_interval = 183ms;

std::vector<std::uint8_t> parse_addresses(const std::string& list, int highest) {
  std::vector<std::uint8_t> addresses;
  for (const std::string_view item : split(list, ',')) {
    const LineRange range = parse_line_range(item).value_or(LineRange{});
    if (range.first < 1 || range.last < range.first || range.last > highest)
      throw InputError(
          fmt::format("--address: '{}' is no address from 1 to {}, or range of them", printable(item), highest));
    for (int address = range.first; address <= range.last; ++address) {
      if (std::ranges::count(addresses, address) > 0)
        throw InputError(fmt::format("--address: {} is there twice", address));
      addresses.push_back(static_cast<std::uint8_t>(address));
    }
  }
  if (addresses.size() > most_meters)
    throw InputError(fmt::format("--address: a bus carries at most {} meters", most_meters));
  if (addresses.size() > 1 && std::ranges::count(addresses, any_address) > 0)
    throw InputError("--address: every meter answers to 248, so it is only for one that is alone");
  return addresses;
}

std::string describe_refusal(Bytes reply) {
  constexpr std::array reasons{"an unknown code", "it does not know the function", "it has no such registers",
                               "it takes no such count", "it has a fault"};
  return fmt::format("refused the request with code {}: {}", reply[2],
                     reasons.at(reply[2] < reasons.size() ? reply[2] : 0));
}

}  // namespace

BusDriver::BusDriver(const Kind& kind, const Request& request)
    : PolledDriver(request.port),
      kind_(kind),
      baud_(request.port.baud),
      addresses_(parse_addresses(request.options.at("address"), kind.highest_address)),
      format_{.lines = request.lines, .frame_bytes = 1, .quantities = request.quantities} {
  for (const int line : request.lines) {
    const std::size_t place = static_cast<std::size_t>(line) / kind.phases;
    if (place >= addresses_.size() || (!meters_.empty() && meters_.back().place == place)) continue;
    meters_.push_back({place, question_for(block_of(place))});
    round_ += kind.rest + on_wire(8 + block_of(place).reply_size()) + 30ms;
  }
  const Nanos cycle =
      parse_cycle(request.options.at("cycle"), 50ms, 10min)
          .value_or(std::max<Nanos>(update_interval,
                                    std::chrono::ceil<std::chrono::duration<int, std::deci>>(round_ * 5 / 4)));
  follows_updates_ = cycle == update_interval && round_ <= 600ms;
  format_.nominal_period_seconds = to_seconds(cycle);
}

Inventory BusDriver::inventory() const {
  Inventory inventory;
  for (const std::uint8_t address : addresses_) {
    for (std::size_t phase = 1; phase <= kind_.phases; ++phase) {
      inventory.lines.push_back(
          {static_cast<int>(inventory.lines.size()),
           fmt::format("address{}{}", address, kind_.phases > 1 ? fmt::format("_L{}", phase) : ""), std::nullopt});
    }
  }
  if (format_.nominal_period_seconds > to_seconds(update_interval)) {
    inventory.warnings[-1] =
        fmt::format("each meter is read only every {:g} s, so its watts are samples of about a second, and no means",
                    format_.nominal_period_seconds);
  }
  return inventory;
}

void BusDriver::start(Link& link) {
  if (to_seconds(round_) > format_.nominal_period_seconds) {
    throw InputError(fmt::format("asking {} takes {:.2f} s at {} baud; raise --cycle, or the baud rate",
                                 count_of(meters_.size(), "meter"), to_seconds(round_), baud_));
  }
  // After an outage, a meter that stays away must not keep the others from being read.
  const bool is_first = due_ == 0ns;
  for (std::size_t absent = 0; Meter & meter : meters_) {
    const Read block = block_of(meter.place);
    if (!is_first && try_read(link, block).empty() && ++absent < meters_.size()) continue;
    if (const std::string other = doubt(link, block.address); !other.empty()) {
      throw Error(fmt::format("the meter at address {} on {} is no {}: {}; check --device", block.address,
                              link.port().name(), kind_.name, other));
    }
    meter.question.is_overdue = false;
  }
  take_discarded();
  leaders_last_.clear();
  due_ = link.now();
}

std::string BusDriver::insist(Link& link, const Read& read) {
  Question question = question_for(read);
  const std::optional<Answer> answer = ask(link, question, 3);
  if (!answer) {
    throw Error(fmt::format(
        "no {} answers at address {} on {} at {} baud: {}; check --address, --baud, --device and the wiring",
        kind_.name, read.address, link.port().name(), baud_, describe_failure()));
  }
  if (is_refusal(as_bytes(answer->reply))) {
    throw Error(fmt::format("the meter at address {} on {} {}; check --device", read.address, link.port().name(),
                            describe_refusal(as_bytes(answer->reply))));
  }
  return answer->reply;
}

std::string BusDriver::try_read(Link& link, const Read& read) {
  Question question = question_for(read);
  const std::optional<Answer> answer = ask(link, question, 1);
  return answer && !is_refusal(as_bytes(answer->reply)) ? answer->reply : "";
}

bool BusDriver::poll(Link& link, Reading& reading) {
  const Nanos step = follows_updates_ ? watch_interval : from_seconds(format_.nominal_period_seconds);
  Meter& leader = meters_[leader_];
  // A little late will do, or a round that takes just over a step would cost two.
  due_ += std::max<Nanos::rep>((link.now() - due_ + step * 3 / 4) / step, 0) * step;
  link.pause(due_ - link.now());
  due_ += step;
  read_meter(link, leader);
  if (!leader.answer || is_refusal(as_bytes(leader.answer->reply))) {
    if (leader.answer && meters_.size() == 1) insist(link, block_of(leader.place));
    leader_ = (leader_ + 1) % meters_.size();
    if (meters_.size() > 1) leaders_last_ = "another's";
    return false;
  }
  const std::optional<Nanos> time = follows_updates_ ? time_of_update(*leader.answer) : leader.answer->heard;
  if (!time) return false;
  reading.time = last_row_ = *time;
  for (Meter& meter : meters_) {
    if (&meter != &leader) read_meter(link, meter);
  }
  fill(reading);
  return true;
}

void BusDriver::read_meter(Link& link, Meter& meter) {
  meter.answer = ask(link, meter.question, meter.question.is_overdue ? 1 : 2);
}

/// Asking once a second would see some updates twice and others never. So the meter is watched for a change.
std::optional<Nanos> BusDriver::time_of_update(const Answer& answer) {
  const Nanos now = answer.heard;
  const Nanos unwatched = std::min(now - std::exchange(last_asked_, now), update_interval);
  const bool is_first = leaders_last_.empty();
  const bool is_new = answer.reply != leaders_last_ && now - last_row_ >= update_interval / 2;
  if (!is_first && !is_new && now - std::max(last_row_, watched_from_) < update_interval * 5 / 4) return std::nullopt;
  leaders_last_ = answer.reply;
  if (!is_first && !is_new) return std::max(last_row_ + update_interval, now - update_interval / 2);
  const std::optional<Nanos> time = is_first ? std::nullopt : pace_.place(now - unwatched, now);
  // Values of unknown age give no row.
  if (!time) watched_from_ = now;
  return time;
}

void BusDriver::fill(Reading& reading) const {
  auto value = reading.values.begin();
  for (const Meter& meter : meters_) {
    const Bytes reply = meter.answer ? as_bytes(meter.answer->reply) : Bytes();
    const bool is_sound = !reply.empty() && !is_refusal(reply);
    if (!is_sound) {
      reading.trouble += fmt::format("address {} {}, ", addresses_[meter.place],
                                     reply.empty() ? "gave no reply" : describe_refusal(reply));
    }
    for (const int line : format_.lines) {
      if (static_cast<std::size_t>(line) / kind_.phases != meter.place) continue;
      for (const Quantity quantity : format_.quantities)
        *value++ = is_sound ? value_in(reply, static_cast<std::size_t>(line) % kind_.phases, quantity) : std::nan("");
    }
  }
  if (!reading.trouble.empty()) reading.trouble += "so cells are empty";
}

Read BusDriver::block_of(std::size_t place) const {
  return {addresses_[place], kind_.first_register, kind_.registers};
}

Question BusDriver::question_for(const Read& read) const {
  const auto find = [read](std::string_view bytes) {
    const Bytes reply = find_reply(as_bytes(bytes), read);
    return reply.empty() ? std::nullopt : std::optional(as_text(reply));
  };
  return {.request = std::string(as_text(request(read))),
          .find_reply = find,
          .least_reply_bytes = read.reply_size(),
          .rest = kind_.rest + on_wire(4),
          .usual_wait = 26ms};
}

}  // namespace powermeter::modbus
