// Arm's MPS2, with the UARTs and the timer of its Cortex-M System Design Kit.

#include "board.hpp"

#include <algorithm>
#include <array>
#include <utility>

struct Uart {
  std::uint32_t data;
  std::uint32_t state;
  std::uint32_t control;
  std::uint32_t interrupts;
  std::uint32_t divisor;
};

struct Timer {
  std::uint32_t control;
  std::uint32_t value;
  std::uint32_t reload;
};

struct SystemTick {
  std::uint32_t control;
  std::uint32_t reload;
};

// board.ld says where these are.
extern "C" {
extern volatile Uart meter_uart;
extern volatile Uart console_uart;
extern volatile Timer free_timer;
extern volatile SystemTick system_tick;
extern volatile std::uint32_t enabled_interrupts;
extern char data_in_flash;
extern char data_begin;
extern char data_end;
extern char bss_end;
}

namespace {

constexpr std::uint32_t clock_hertz = 25'000'000;
constexpr std::uint32_t is_sending = 1;
constexpr std::uint32_t has_received = 2;

powermeter::ByteRing* meter_ring = nullptr;

void send(volatile Uart& uart, std::uint8_t byte) {
  while ((uart.state & is_sending) != 0) {
  }
  uart.data = byte;
}

void on_meter_byte() {
  meter_uart.interrupts = has_received;
  while ((meter_uart.state & has_received) != 0) meter_ring->push(static_cast<std::uint8_t>(meter_uart.data));
}

void on_tick() {}

[[noreturn]] void on_fault() {
  board::print("fault\r\n");
  for (;;) board::sleep();
}

}  // namespace

extern "C" [[noreturn]] void on_reset() {
  std::copy_n(&data_in_flash, &data_end - &data_begin, &data_begin);
  std::fill(&data_end, &bss_end, 0);
  console_uart.divisor = clock_hertz / 115200;
  console_uart.control = 1;  // It sends.
  free_timer.value = ~0U;
  free_timer.reload = ~0U;
  free_timer.control = 1;
  system_tick.reload = clock_hertz / 100;
  system_tick.control = 7;  // It runs on the core's clock, and interrupts.
  run_firmware();
}

[[gnu::used, gnu::section(".vectors")]] constexpr auto vectors = [] {
  std::array<void (*)(), 16> handlers{};
  handlers.fill(on_fault);
  handlers[0] = on_reset;
  handlers[14] = on_tick;
  handlers[15] = on_meter_byte;
  return handlers;
}();

namespace board {

void open_meter(std::uint32_t baud, powermeter::ByteRing& ring) {
  meter_ring = &ring;
  std::atomic_signal_fence(std::memory_order_release);
  meter_uart.divisor = clock_hertz / baud;
  meter_uart.control = 11;  // It sends, receives, and interrupts for each byte.
  enabled_interrupts = 1;
}

void send_to_meter(std::uint8_t byte) {
  send(meter_uart, byte);
}

void print(std::string_view text) {
  for (const char letter : text) send(console_uart, static_cast<std::uint8_t>(letter));
}

std::int64_t micros() {
  static std::uint32_t last_value = ~0U;
  static std::int64_t ticks = 0;
  const std::uint32_t value = free_timer.value;
  ticks += std::exchange(last_value, value) - value;  // It counts down.
  return ticks / (clock_hertz / 1'000'000);
}

void sleep() {
  __asm__ volatile("wfi");
}

}  // namespace board
