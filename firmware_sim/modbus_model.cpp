#include "firmware_sim/modbus_model.hpp"

#include <numeric>

#include <boost/crc.hpp>
#include <powermeter/error.hpp>

#include "drivers/base/strings.hpp"

namespace powermeter::sim {
namespace {

std::vector<int> addresses_of(const ModelSetup& setup) {
  std::vector<int> addresses;
  for (const std::string& item : fields_of(setup.options.at("address"), ',')) {
    const int first = parse_integer<std::uint8_t>(item.substr(0, item.find('-'))).value_or(0);
    const int last = parse_integer<std::uint8_t>(item.substr(item.find('-') + 1)).value_or(0);
    if (first == 0 || last < first) throw InputError("--address must be a list such as 1,2,5-7");
    for (int address = first; address <= last; ++address) addresses.push_back(address);
  }
  if (addresses.empty() || addresses.size() > 32) throw InputError("--address must name 1 to 32 meters");
  return addresses;
}

unsigned checksum_of(std::span<const std::uint8_t> bytes) {
  return boost::crc<16, 0x8005, 0xFFFF, 0, true, true>(bytes.data(), bytes.size());
}

}  // namespace

ModbusModel::ModbusModel(const ModelSetup& setup, std::size_t phases, double rest_seconds, int general_address)
    : Model(setup, 10 / (setup.baud * setup.speed)),
      addresses_(addresses_of(setup)),
      phases_(phases),
      rest_seconds_(rest_seconds),
      general_address_(general_address),
      echoes_(choice_of(setup, "echo", {"off", "on"}) == 1),
      mean_(setup.load, phases * addresses_.size()) {}

void ModbusModel::set_load(Load load, double seconds) {
  run_until(seconds);
  mean_.set_load(std::move(load), seconds);
}

std::vector<int> ModbusModel::fitted_lines() const {
  std::vector<int> lines(phases_ * addresses_.size());
  std::iota(lines.begin(), lines.end(), 0);
  return lines;
}

void ModbusModel::receive(std::uint8_t byte, double seconds) {
  if (inputs_.empty()) {
    // It has been on for long, and its updates have nothing to do with when it is asked.
    const double last_update = seconds - random_.between(0, 0.99);
    mean_.begin(last_update - 1);
    update(mean_.end(last_update), last_update);
  }
  if (seconds - request_began_ > 0.02) request_.clear();
  if (request_.empty()) request_began_ = seconds;
  request_.push_back(byte);
  if (request_.size() < 8) return;
  const bool has_rested = uart_.idle_at() == 0 || request_began_ >= uart_.idle_at() + rest_seconds_;
  if (echoes_) uart_.send(request_, seconds);
  if (has_rested && checksum_of(request_) == 0) answer(request_began_ + 8 * uart_.seconds_per_byte() + 0.02);
  request_.clear();
}

void ModbusModel::answer(double seconds) {
  const bool is_general = request_[0] == general_address_ && addresses_.size() == 1;
  const auto place =
      static_cast<std::size_t>(is_general ? 0 : std::ranges::find(addresses_, request_[0]) - addresses_.begin());
  if (place == addresses_.size()) return;
  const Request request{request_[1], 256U * request_[2] + request_[3], 256U * request_[4] + request_[5]};
  const bool reads = request.function == 3 || request.function == 4;
  was_written_ = was_written_ || !reads;
  const Registers registers = reads ? read(request, inputs_[place]) : Registers();
  std::vector<std::uint8_t> reply{static_cast<std::uint8_t>(addresses_[place]), request_[1],
                                  static_cast<std::uint8_t>(2 * registers.size())};
  if (registers.empty())
    reply = {reply[0], static_cast<std::uint8_t>(request.function | 0x80U), static_cast<std::uint8_t>(reads ? 2 : 1)};
  for (const std::uint16_t word : registers)
    reply.insert(reply.end(), {static_cast<std::uint8_t>(word / 256), static_cast<std::uint8_t>(word % 256)});
  const unsigned checksum = checksum_of(reply);
  reply.insert(reply.end(), {static_cast<std::uint8_t>(checksum % 256), static_cast<std::uint8_t>(checksum / 256)});
  uart_.send(reply, seconds);
}

ModbusModel::Registers ModbusModel::read(const Request& request, const Registers& inputs) const {
  if (request.function != 4 || request.first + request.count > inputs.size()) return {};
  return {inputs.begin() + request.first, inputs.begin() + request.first + request.count};
}

void ModbusModel::run_until(double seconds) {
  while (!inputs_.empty() && mean_.began() + 1 / setup_.speed <= seconds) {
    const double ends = mean_.began() + 1 / setup_.speed;
    update(mean_.end(ends), ends);
  }
}

void ModbusModel::update(std::vector<double> watts, double seconds) {
  for (double& any : watts) any += setup_.noise / 100 * random_.noise();
  inputs_.clear();
  for (std::size_t first = 0; first < watts.size(); first += phases_)
    inputs_.push_back(registers_for(std::span(watts).subspan(first, phases_)));
  if (setup_.on_frame) setup_.on_frame({seconds, fitted_lines(), watts});
}

}  // namespace powermeter::sim
