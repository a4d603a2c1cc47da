#include "drivers/transport/terminal_port.hpp"

#include <fcntl.h>
#include <grp.h>
#include <libserialport.h>
#include <linux/major.h>
#include <linux/serial.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <thread>

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/transport/port_holder.hpp"
#include "drivers/transport/usbtmc_port.hpp"

namespace powermeter {
namespace {

struct BaudCode {
  int baud;
  speed_t code;
};

constexpr std::array<BaudCode, 14> baud_codes{{{1200, B1200},
                                               {2400, B2400},
                                               {4800, B4800},
                                               {9600, B9600},
                                               {19200, B19200},
                                               {38400, B38400},
                                               {57600, B57600},
                                               {115200, B115200},
                                               {230400, B230400},
                                               {460800, B460800},
                                               {500000, B500000},
                                               {921600, B921600},
                                               {1000000, B1000000},
                                               {2000000, B2000000}}};

speed_t code_of(int baud) {
  for (const BaudCode& entry : baud_codes) {
    if (entry.baud == baud) return entry.code;
  }
  throw InputError(
      fmt::format("{} is not a standard baud rate; use one of {}", baud, join(baud_codes, ", ", &BaudCode::baud)));
}

[[noreturn]] void throw_in_use(const std::string& path) {
  const std::optional<Process> holder = find_holder(path);
  throw Error(fmt::format("{} is in use by {}; two readers would each get part of the bytes, so stop that one first",
                          path, holder ? holder->describe() : "another user's process"),
              "port_busy");
}

[[noreturn]] void throw_open_failure(const std::string& path) {
  if (errno == EBUSY) throw_in_use(path);
  if (errno == EACCES || errno == EPERM) {
    throw Error(fmt::format("no permission to open {}; {}", path, permission_advice(path)));
  }
  if (errno == ENOENT || errno == ENODEV || errno == ENXIO || errno == EIO) {
    throw PortAbsent(describe_errno("cannot open " + path) +
                     "; is the meter plugged in? `powermeter list` shows the ports");
  }
  throw_errno("cannot open " + path);
}

void lock(int fd, const std::string& path) {
  if (::flock(fd, LOCK_EX | LOCK_NB) == 0) return;
  if (errno == EWOULDBLOCK) throw_in_use(path);
  throw_errno("cannot lock " + path);
}

/// A new port echoes, which sends a streaming meter its own bytes as commands. Returns false if it is no terminal.
bool stop_echo(int fd) {
  termios mode{};
  if (::tcgetattr(fd, &mode) != 0) return false;
  if ((mode.c_lflag & (ECHO | ECHONL)) == 0) return true;
  mode.c_lflag &= ~static_cast<tcflag_t>(ECHO | ECHONL);
  ::tcsetattr(fd, TCSANOW, &mode);
  ::tcflush(fd, TCOFLUSH);
  return true;
}

// This also repairs what libserialport 0.1.1 leaves: IXON on, VMIN at 0, and CRTSCTS in the wrong field.
void make_raw(int fd, const std::string& path, const PortSettings& settings) {
  termios mode{};
  if (::tcgetattr(fd, &mode) != 0) throw_errno("cannot configure " + path);
  // A byte with a framing error is dropped, which framing reveals. Otherwise it would pass for a good one.
  mode.c_iflag = INPCK | IGNPAR | IGNBRK;
  mode.c_oflag = 0;
  mode.c_lflag = 0;
  mode.c_cflag &= ~static_cast<tcflag_t>(PARENB | CSTOPB | CRTSCTS);
  mode.c_cflag |= CLOCAL | CREAD | (settings.rts_cts ? CRTSCTS : 0U);
  mode.c_cc[VMIN] = 1;  // With 0, an idle port reads like an unplugged one.
  mode.c_cc[VTIME] = 0;
  ::cfsetspeed(&mode, code_of(settings.baud));
  if (::tcsetattr(fd, TCSANOW, &mode) != 0) throw_errno("cannot configure " + path);
}

class TerminalPort : public Port {
 public:
  TerminalPort(const std::string& path, const PortSettings& settings) : Port(path), settings_(settings) {}

  [[nodiscard]] bool can_set_baud() const override { return true; }
  void set_baud(int baud) override {
    settings_.baud = baud;
    make_raw(fd(), name(), settings_);
  }

 protected:
  [[nodiscard]] const PortSettings& settings() const { return settings_; }

 private:
  PortSettings settings_;
};

// It gets no TIOCEXCL: on a pseudo-terminal that would outlive a killed reader and shut out the next.
class PseudoTerminalPort final : public TerminalPort {
 public:
  PseudoTerminalPort(const std::string& path, UniqueFd fd, const PortSettings& settings)
      : TerminalPort(path, settings), fd_(std::move(fd)) {
    make_raw(fd_.get(), path, settings);
  }
  // A forked child would keep the lock.
  ~PseudoTerminalPort() override { ::flock(fd_.get(), LOCK_UN); }

  [[nodiscard]] int fd() const override { return fd_.get(); }

 private:
  UniqueFd fd_;
};

struct CloseSerial {
  void operator()(sp_port* port) const {
    int fd = -1;
    if (sp_get_port_handle(port, &fd) == SP_OK && fd >= 0) sp_close(port);
    sp_free_port(port);
  }
};
using SerialHandle = std::unique_ptr<sp_port, CloseSerial>;

class SerialPort final : public TerminalPort {
 public:
  SerialPort(const std::string& path, SerialHandle handle, const PortSettings& settings)
      : TerminalPort(path, settings), handle_(std::move(handle)) {
    if (sp_open(handle_.get(), SP_MODE_READ_WRITE) != SP_OK) throw_open_failure(path);
    sp_get_port_handle(handle_.get(), &fd_);
    ::fcntl(fd_, F_SETFD, FD_CLOEXEC);
    lock(fd_, path);
    if (sp_set_baudrate(handle_.get(), settings.baud) != SP_OK ||
        sp_set_bits(handle_.get(), settings.data_bits) != SP_OK) {
      throw_errno(fmt::format("cannot set {} to {} baud, {} data bits", path, settings.baud, settings.data_bits));
    }
    make_raw(fd_, path, settings);
    ask_for_low_latency();
    ::ioctl(fd_, TIOCEXCL);
  }

  ~SerialPort() override {
    // Let the last command out, but do not let close() wait 30 s for a CTS that never comes.
    for (int tries = 0; tries < 20 && sp_output_waiting(handle_.get()) > 0; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    if (sp_output_waiting(handle_.get()) > 0) sp_flush(handle_.get(), SP_BUF_OUTPUT);
    // That leaves the bytes that are in the chip already.
    if (is_cts_low()) set_flow_control(false);
    ::ioctl(fd_, TIOCNXCL);
    ::flock(fd_, LOCK_UN);
  }

  [[nodiscard]] int fd() const override { return fd_; }
  [[nodiscard]] bool has_control_lines() const override { return true; }

  // Not sp_set_dtr, which would write the library's faulty termios back.
  void set_dtr(bool raised) override {
    const int line = TIOCM_DTR;
    ::ioctl(fd_, raised ? TIOCMBIS : TIOCMBIC, &line);
  }

  // The kernel first waits, with no time-out, until all output is sent. Under flow control that may be never.
  void set_break(bool active) override {
    if (active) {
      sp_flush(handle_.get(), SP_BUF_OUTPUT);
      set_flow_control(false);
      sp_start_break(handle_.get());
    } else {
      sp_end_break(handle_.get());
      set_flow_control(settings().rts_cts);
    }
  }

  [[nodiscard]] bool is_cts_low() const override {
    int lines = 0;
    return settings().rts_cts && ::ioctl(fd_, TIOCMGET, &lines) == 0 && (lines & TIOCM_CTS) == 0;
  }

  [[nodiscard]] LineErrors line_errors() const override {
    serial_icounter_struct counts{};
    ::ioctl(fd_, TIOCGICOUNT, &counts);
    const auto count = [](int number) { return std::uint64_t{static_cast<unsigned>(number)}; };
    return {count(counts.frame) + count(counts.parity), count(counts.overrun) + count(counts.buf_overrun)};
  }

 private:
  void set_flow_control(bool is_on) const {
    termios mode{};
    if (::tcgetattr(fd_, &mode) != 0) return;
    mode.c_cflag = is_on ? mode.c_cflag | CRTSCTS : mode.c_cflag & ~CRTSCTS;
    ::tcsetattr(fd_, TCSANOW, &mode);
  }

  // Shortens an FTDI adapter's 16 ms packets. Other drivers refuse, which does no harm.
  void ask_for_low_latency() const {
    serial_struct serial{};
    if (::ioctl(fd_, TIOCGSERIAL, &serial) != 0) return;
    serial.flags |= static_cast<int>(ASYNC_LOW_LATENCY);
    ::ioctl(fd_, TIOCSSERIAL, &serial);
  }

  SerialHandle handle_;
  int fd_ = -1;
};

bool is_pseudo_terminal(int fd) {
  struct stat status {};
  return ::fstat(fd, &status) == 0 && major(status.st_rdev) >= UNIX98_PTY_SLAVE_MAJOR &&
         major(status.st_rdev) < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT;
}

}  // namespace

std::unique_ptr<Port> open_terminal_port(const std::string& path, const PortSettings& settings) {
  // sp_open changes the settings at once, so find out first whether someone else is reading.
  UniqueFd fd(::open(path.c_str(), O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  if (!fd) throw_open_failure(path);
  const bool is_instrument = is_usbtmc(path);
  if (is_instrument && !settings.may_be_usbtmc)
    throw InputError(path + " is a USB instrument, and no serial port; check --device");
  if (!is_instrument && !stop_echo(fd.get())) throw InputError(path + " is not a serial port");
  lock(fd.get(), path);
  if (is_instrument) return make_usbtmc_port(path, std::move(fd));

  std::error_code error;
  const std::filesystem::path device = std::filesystem::canonical(path, error);
  sp_port* known = nullptr;
  if (sp_get_port_by_name(device.c_str(), &known) == SP_OK) {
    // `fd` stays open until the library has its own, so that DTR does not drop in between.
    ::flock(fd.get(), LOCK_UN);
    return std::make_unique<SerialPort>(path, SerialHandle(known), settings);
  }
  if (!is_pseudo_terminal(fd.get())) {
    throw Error(path + " has no entry in /sys/class/tty; in a container, give the port the name it has on the host");
  }
  return std::make_unique<PseudoTerminalPort>(path, std::move(fd), settings);
}

std::string permission_advice(const std::string& path) {
  struct stat status {};
  group entry{};
  group* found = nullptr;
  std::array<char, 16384> buffer{};
  if (::stat(path.c_str(), &status) == 0 && (status.st_mode & S_IRGRP) != 0 && (status.st_mode & S_IWGRP) != 0 &&
      status.st_gid != 0) {
    ::getgrgid_r(status.st_gid, &entry, buffer.data(), buffer.size(), &found);
  }
  if (found == nullptr) return fmt::format("it needs a udev rule, which `powermeter list --udev {}` prints", path);
  return fmt::format("join its group with `sudo usermod -aG {} $USER` and log in again", entry.gr_name);
}

void check_baud(int baud) {
  code_of(baud);
}

void set_terminal_baud(int fd, int baud) {
  make_raw(fd, "a terminal", {.baud = baud});
}

int terminal_baud(int fd) {
  termios mode{};
  if (::tcgetattr(fd, &mode) != 0) return 0;
  for (const BaudCode& entry : baud_codes) {
    if (entry.code == ::cfgetospeed(&mode)) return entry.baud;
  }
  return 0;
}

}  // namespace powermeter
