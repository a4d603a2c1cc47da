#pragma once

#include <array>

#include <powermeter/codec/modbus.hpp>

#include "drivers/meters/modbus/update_pace.hpp"
#include "drivers/stream/polled_driver.hpp"

namespace powermeter::modbus {

inline constexpr int most_meters = 32;

inline constexpr std::array options{
    DeviceOption{"address", "1", "Addresses on the bus, such as 1,2,5-7"},
    DeviceOption{"cycle", "auto", "Time between readings, or one for each update of the meter"},
};

/// Meters of one kind on a Modbus RTU bus, as the lines of one. A kind says which registers it needs, and what they
/// mean.
class BusDriver : public PolledDriver {
 public:
  struct Kind {
    std::string_view name;
    /// One block for all that is wanted: a reply does not name its registers, so a late one must not pass for another.
    std::uint16_t first_register = 0;
    std::uint8_t registers = 0;
    Nanos rest{};
    std::size_t phases = 1;
    int highest_address = 247;
  };

  [[nodiscard]] WireFormat format() const final { return format_; }
  [[nodiscard]] Inventory inventory() const final;
  void start(Link& link) final;
  void stop(Link& /*link*/) final {}
  bool poll(Link& link, Reading& reading) final;

 protected:
  BusDriver(const Kind& kind, const Request& request);

  [[nodiscard]] const Kind& bus_kind() const { return kind_; }

  /// Says what the meter at an address seems to be instead, if it is not of this kind.
  virtual std::string doubt(Link& link, std::uint8_t address) = 0;
  [[nodiscard]] virtual double value_in(Bytes reply, std::size_t phase, Quantity quantity) const = 0;

  /// The sound reply. Throws `Error` for silence or a refusal.
  std::string insist(Link& link, const Read& read);
  /// The same, but empty in those cases.
  std::string try_read(Link& link, const Read& read);

 private:
  struct Meter {
    std::size_t place;  ///< Among the addresses.
    Question question;
    std::optional<Answer> answer{};
  };

  [[nodiscard]] Question question_for(const Read& read) const;
  [[nodiscard]] Read block_of(std::size_t place) const;
  void read_meter(Link& link, Meter& meter);
  std::optional<Nanos> time_of_update(const Answer& answer);
  void fill(Reading& reading) const;

  Kind kind_;
  int baud_;
  std::vector<std::uint8_t> addresses_;
  WireFormat format_;
  Nanos round_{};  // About how long it takes to ask them all.
  bool follows_updates_ = false;
  std::vector<Meter> meters_;

  std::size_t leader_ = 0;  // The one that is watched for its updates.
  std::string leaders_last_;
  UpdatePace pace_;
  Nanos due_{};
  Nanos last_asked_{};
  Nanos watched_from_{};
  Nanos last_row_{};
};

}  // namespace powermeter::modbus
