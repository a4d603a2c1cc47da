#include "cli/calibration_guide.hpp"

#include <unistd.h>

#include <array>

#include <fmt/core.h>

#include "cli/console.hpp"
#include "drivers/base/csv_record.hpp"
#include "drivers/base/text.hpp"
#include "drivers/base/text_decoder.hpp"
#include "drivers/calibration/lines.hpp"

namespace powermeter::cli {
namespace {

/// Ctrl-D, or Ctrl-C during a measurement.
struct Abandoned {};

std::string ask(std::string_view question, std::string_view usual = {}) {
  print_to_stderr(usual.empty() ? fmt::format("{} ", question) : fmt::format("{} [{}] ", question, usual));
  std::string answer;
  for (std::array<std::uint8_t, 1> letter{}; letter[0] != '\n'; answer += as_text(letter)) {
    if (read_some(STDIN_FILENO, letter, "the terminal") == 0) throw Abandoned{};
  }
  return std::string(trim(answer).empty() ? usual : trim(answer));
}

/// Runs a step until it works, saying each time why it did not.
template <typename Step>
void insist(Step step) {
  for (;;) {
    try {
      step();
      return;
    } catch (const Error& error) {
      if (error.code() == "interrupted") throw Abandoned{};
      say(error.what());
    }
  }
}

/// Such as "12", "3,3" or "12 V". Nothing unless it ends in `unit`, or in no unit where that may be left out.
std::optional<double> parse_quantity(std::string_view typed, char unit, bool needs_unit) {
  std::string text = to_lower(typed);
  if (text.ends_with(unit)) {
    text.pop_back();
  } else if (needs_unit) {
    return std::nullopt;
  }
  return parse_number(trim(with_decimal_point(text)));
}

void guide_line(CalibrationSession& session, LineDraft draft, std::string& usual_volts) {
  const int number = draft.line.number;
  draft.line.name = decode_text(ask(fmt::format("\nLine {}: its name?", number),
                                    draft.line.name.empty() ? fmt::format("line{}", number) : draft.line.name),
                                "the name");
  if (draft.volts) usual_volts = fmt::format("{:g}", *draft.volts);
  insist([&] {
    const std::string answer = ask("Its supply voltage, which is assumed from here on?", usual_volts);
    draft.volts = parse_quantity(answer, 'v', false);
    if (draft.volts.value_or(0) == 0) throw InputError("type a voltage, such as 12 or 3.3");
    usual_volts = answer;
  });

  bool is_saved = false;
  for (bool is_done = false; !is_done;) {
    insist([&] {
      const std::string answer =
          ask(fmt::format("Put a known load on line {} and type it, such as 2A or 24W; or Enter to go on:", number));
      is_done = answer.empty();
      // With no load, a line that has a slope takes just its new zero.
      if (is_done && (is_saved || !draft.line.calibration)) return;
      std::vector<LineDraft> changed{draft};
      if (!is_done) {
        const std::optional<double> watts = parse_quantity(answer, 'w', true);
        const std::optional<double> amount = watts ? watts : parse_quantity(answer, 'a', true);
        if (!amount) throw InputError("type a number and A or W");
        session.measure(changed, {*amount, watts.has_value()});
      }
      write_result("-", session.commit(changed));
      draft = session.draft(number);
      is_saved = true;
    });
  }
  if (!is_saved) say(fmt::format("line {} had no load, so it is left out", number));
}

}  // namespace

void guide_calibration(CalibrationSession& session, bool asks_for_lines) {
  try {
    std::vector<int> lines = session.lines();
    if (asks_for_lines) insist([&] { lines = session.lines(ask("Which lines?", format_line_list(session.lines()))); });

    std::vector<LineDraft> drafts;
    insist([&] {
      ask(fmt::format("Take all load off line{} {}, then press Enter.", lines.size() == 1 ? "" : "s",
                      format_line_list(lines)));
      drafts.clear();
      for (const int line : lines) drafts.emplace_back(session.draft(line)).points.clear();
      session.measure(drafts, {});
    });
    std::string usual_volts = "12";
    for (const LineDraft& draft : drafts) guide_line(session, draft, usual_volts);
  } catch (const Abandoned&) {
    print_to_stderr("\n");
    throw Error("stopped; the fits that were shown are saved");
  }
}

}  // namespace powermeter::cli
