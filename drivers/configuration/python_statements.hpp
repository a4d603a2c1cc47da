#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Just enough of Python to read settings as text. Nothing is ever run.

namespace powermeter::python {

struct Token {
  enum class Kind { name, number, string, symbol };
  Kind kind;
  std::string text;  ///< Of a string, its value.

  [[nodiscard]] bool is(char symbol) const { return kind == Kind::symbol && text[0] == symbol; }
};
using Tokens = std::span<const Token>;

struct Statement {
  std::size_t row = 0;
  bool is_indented = false;
  std::vector<Token> tokens{};
};

/// Without comments. Throws `InputError` for a string or bracket that is never closed.
std::vector<Statement> split_statements(std::string_view text, const std::string& source);

/// Splits at the commas that are outside all brackets.
std::vector<Tokens> split_at_commas(Tokens tokens);

/// Numbers and strings, by the variables that hold them.
using Constants = std::map<std::string, Token>;

/// The value of a literal, a known variable, or a string formatted with %d and %s. Nothing for anything else.
std::optional<Token> evaluate(Tokens tokens, const Constants& constants);

}  // namespace powermeter::python
