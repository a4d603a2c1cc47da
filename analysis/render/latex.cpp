#include "analysis/render/latex.hpp"

#include <unicode/unistr.h>

#include <map>

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

/// pdflatex stops at a letter that its default fonts lack, so such a one is spelled out.
std::string latex_text(std::string_view text) {
  static const std::map<UChar32, std::string_view> commands{{'\\', R"(\textbackslash{})"},
                                                            {'^', R"(\textasciicircum{})"},
                                                            {'~', R"(\textasciitilde{})"},
                                                            {'<', R"(\textless{})"},
                                                            {'>', R"(\textgreater{})"},
                                                            {'|', R"(\textbar{})"},
                                                            {'-', "-{}"},
                                                            {'`', R"(\textasciigrave{})"},
                                                            {'"', R"(\texttt{"})"},
                                                            {'[', "{[}"},
                                                            {'*', "{*}"}};
  const icu::UnicodeString letters = icu::UnicodeString::fromUTF8(std::string(text));
  std::string escaped;
  for (std::int32_t at = 0; at < letters.length(); at = letters.moveIndex32(at, 1)) {
    const UChar32 letter = letters.char32At(at);
    const bool is_accented = letter >= 0xC0 && letter <= 0xFF && (letter | 0x20) != 0xF0 && (letter | 0x20) != 0xFE;
    if (commands.contains(letter)) {
      escaped += commands.at(letter);
    } else if (letter < 0x80 || is_accented) {
      if (letter < 0x80 && std::string_view("#$%&_{}").find(static_cast<char>(letter)) != std::string_view::npos)
        escaped += '\\';
      icu::UnicodeString(letter).toUTF8String(escaped);
    } else {
      escaped += fmt::format("{{[}}U+{:04X}]", letter);
    }
  }
  return escaped;
}

/// Only a row's first cell is users' text.
std::string latex_row(const std::vector<std::string>& row) {
  std::string text = latex_text(row.front());
  for (std::string cell : std::span(row).subspan(1)) {
    if (const std::size_t at = cell.find("+/-"); at != std::string::npos) cell.replace(at, 3, R"($\pm$)");
    if (const std::size_t at = cell.find("µ"); at != std::string::npos) cell.replace(at, 2, R"($\mu$)");
    if (cell.starts_with('-') && cell.size() > 1) cell.replace(0, 1, "$-$");
    text += " & " + cell;
  }
  return text + " \\\\\n";
}

}  // namespace

std::string latex_table(const ResultTable& table, std::span<const std::string> comments) {
  std::string text = fmt::format(
      "% Made by powermeter. It needs "
      "\\usepackage{{booktabs}}.\n\\begin{{table}}\n\\centering\\small\n\\caption{{{}}}\n"
      "\\begin{{tabular}}{{l{}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n\\end{{tabular}}\n\\end{{table}}\n",
      latex_text(table.title), std::string(table.header.size() - 1, 'r'), latex_row(table.header),
      join(table.rows, "", latex_row));
  for (const std::string& comment : comments) text += "% " + latex_text(printable(comment, 4000)) + "\n";
  return text;
}

}  // namespace powermeter
