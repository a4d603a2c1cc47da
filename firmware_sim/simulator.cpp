#include "firmware_sim/simulator.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace powermeter::sim {
namespace {

// How long a Mega's bootloader lingers once it has been sent a byte.
constexpr double disturbed_boot_seconds = 9;

}  // namespace

Simulator::Simulator(SimulatorOptions options)
    : type_(find_model_type(options.device)),
      options_(std::move(options)),
      began_(clock_.now()),
      random_(~options_.model.seed),
      delay_line_(options_.model.seed) {
  if (options_.model.baud == 0) options_.model.baud = type_.baud;
  ModelSetup setup = options_.model;
  for (const ModelOption& option : type_.options) setup.options.emplace(option.name, option.default_value);
  for (const auto& given : setup.options) {
    if (std::none_of(type_.options.begin(), type_.options.end(),
                     [&](const auto& known) { return known.name == given.first; })) {
      throw InputError(fmt::format("the simulated {} has no option --{}", type_.name, given.first));
    }
  }
  setup.on_frame = [this](const Frame& frame) {
    if (!first_frame_) first_frame_ = frame.seconds;
    if (options_.model.on_frame) options_.model.on_frame(frame);
  };
  model_ = type_.make(setup);
  if (options_.is_streaming) model_->leave_streaming(0);
  for (Fault& fault : options_.faults) schedule_next(fault, 0);
  endpoint_ =
      options_.tcp ? make_tcp_endpoint(*options_.tcp) : make_terminal_endpoint(options_.link, options_.model.baud);
}

void Simulator::plug_in() {
  endpoint_->plug_in();
}

void Simulator::run(const Flag& stop) {
  ::prctl(PR_SET_TIMERSLACK, 1);  // A USB bridge is not 50 microseconds late to save power.
  for (bool is_last = false; !is_last;) {
    const double packets = std::floor(to_seconds(clock_.now() - began_) / options_.packet_seconds);
    is_last = !stop.sleep(unix_time((packets + 1) * options_.packet_seconds) - clock_.now());
    // A packet holds what was sent by its due time, however late we wake.
    const std::lock_guard lock(mutex_);
    tick(std::floor(to_seconds(clock_.now() - began_) / options_.packet_seconds) * options_.packet_seconds);
  }
}

void Simulator::inject(Fault fault) {
  const std::lock_guard lock(mutex_);
  schedule_next(fault, 0);
  options_.faults.push_back(fault);
}

void Simulator::set_load(Load load) {
  const std::lock_guard lock(mutex_);
  model_->set_load(std::move(load), to_seconds(clock_.now() - began_));
}

std::string Simulator::address() const {
  const std::lock_guard lock(mutex_);
  return endpoint_->address();
}

std::string Simulator::state() const {
  const std::lock_guard lock(mutex_);
  return model_->state();
}

void Simulator::tick(double seconds) {
  model_->run_until(seconds);
  packet_.clear();
  model_->uart().take(seconds, packet_);
  const std::size_t lost = std::min(bytes_to_lose_, packet_.size());
  packet_.erase(packet_.begin(), packet_.begin() + static_cast<std::ptrdiff_t>(lost));
  bytes_to_lose_ -= lost;
  start_due_faults(seconds);

  if (unplugged_until_ && seconds >= *unplugged_until_) {
    unplugged_until_.reset();
    endpoint_->plug_in();
  }
  if (unplugged_until_) return;
  if (!is_hung_ && seconds >= muted_until_) {
    garble(packet_);
    delay_line_.send(packet_, seconds);
  }
  delay_line_.take(seconds, stalled_);
  if (seconds >= stalled_until_ && !stalled_.empty()) {
    // A backlog comes at the speed of USB, not all at once.
    const std::size_t size = std::min(stalled_.size(), packet_.size() + std::max<std::size_t>(2048, packet_.size()));
    endpoint_->send(Bytes(stalled_).first(size));
    stalled_.erase(stalled_.begin(), stalled_.begin() + static_cast<std::ptrdiff_t>(size));
  }
  listen(seconds);
}

void Simulator::listen(double seconds) {
  incoming_.clear();
  if (endpoint_->receive(incoming_)) {
    is_hung_ = false;
    if (options_.boot_seconds > 0) {
      model_->reboot(seconds);
      booted_at_ = seconds + options_.boot_seconds;
    }
  }
  if (incoming_.empty() || is_hung_) return;
  if (seconds < booted_at_) {
    booted_at_ = seconds + disturbed_boot_seconds;
    return;
  }
  garble(incoming_);
  for (const std::uint8_t byte : incoming_) model_->receive(byte, seconds);
}

void Simulator::start_due_faults(double seconds) {
  if (!first_frame_) return;
  const double elapsed = seconds - *first_frame_;
  for (auto fault = options_.faults.begin(); fault != options_.faults.end();) {
    const bool has_started = fault->at_seconds <= elapsed && start(*fault, seconds);
    if (has_started) schedule_next(*fault, elapsed);
    fault = has_started && !fault->mean_gap_seconds ? options_.faults.erase(fault) : fault + 1;
  }
}

void Simulator::schedule_next(Fault& fault, double after_seconds) {
  if (fault.mean_gap_seconds) fault.at_seconds = after_seconds + *fault.mean_gap_seconds * random_.between(0.5, 1.5);
}

/// Returns false if the fault must wait for bytes to act on.
bool Simulator::start(const Fault& fault, double seconds) {
  if (fault.kind <= Fault::Kind::flip && packet_.empty()) return false;
  const auto somewhere = [&] { return packet_.begin() + static_cast<std::ptrdiff_t>(random_.below(packet_.size())); };
  switch (fault.kind) {
    case Fault::Kind::lose: {
      const auto first = somewhere();
      const auto size = static_cast<std::ptrdiff_t>(fault.amount);
      const std::ptrdiff_t here = std::min(size, packet_.end() - first);
      packet_.erase(first, first + here);
      bytes_to_lose_ += static_cast<std::size_t>(size - here);
      break;
    }
    case Fault::Kind::add:
    case Fault::Kind::noise: {
      std::vector<std::uint8_t> noise(static_cast<std::size_t>(fault.amount));
      std::generate(noise.begin(), noise.end(),
                    [&] { return random_.byte() / (fault.kind == Fault::Kind::add ? 2 : 1); });
      packet_.insert(somewhere(), noise.begin(), noise.end());
      break;
    }
    case Fault::Kind::flip: {
      const auto byte = somewhere();
      *byte ^= static_cast<std::uint8_t>(1U << random_.below(8));
      break;
    }
    case Fault::Kind::stall:
      stalled_until_ = seconds + fault.amount;
      break;
    case Fault::Kind::batch:
      delay_line_.batch_seconds = fault.amount;
      break;
    case Fault::Kind::jitter:
      delay_line_.mean_delay_seconds = fault.amount;
      break;
    case Fault::Kind::mute:
      muted_until_ = seconds + fault.amount;
      break;
    case Fault::Kind::unplug:
      endpoint_->unplug();
      delay_line_.clear();
      stalled_.clear();
      unplugged_until_ = seconds + fault.amount;
      if (type_.is_powered_by_usb) model_->reboot(seconds);
      break;
    case Fault::Kind::reboot:
      model_->reboot(seconds);
      break;
    case Fault::Kind::hang:
      is_hung_ = true;
      break;
  }
  return true;
}

void Simulator::garble(std::vector<std::uint8_t>& bytes) {
  const int baud = model_->present_baud().value_or(options_.model.baud);
  if (bytes.empty() || type_.ignores_baud || endpoint_->host_baud().value_or(baud) == baud) return;
  std::generate(bytes.begin(), bytes.end(), [&] { return random_.byte(); });
}

}  // namespace powermeter::sim
