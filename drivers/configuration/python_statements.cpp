#include "drivers/configuration/python_statements.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"

namespace powermeter::python {
namespace {

using Kind = Token::Kind;

constexpr std::size_t longest_value_bytes = 4096;

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

bool is_word_letter(char letter) {
  return is_digit(letter) || letter == '_' || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

int nesting_of(const Token& token) {
  return token.is('(') || token.is('[') || token.is('{') ? 1 : token.is(')') || token.is(']') || token.is('}') ? -1 : 0;
}

/// Takes a string literal off the front. Nothing if it is never closed.
std::optional<std::string> take_string(std::string_view& text, bool is_raw) {
  const std::string quote(text.starts_with(std::string(3, text[0])) ? 3 : 1, text[0]);
  std::string value;
  for (std::size_t at = quote.size(); at < text.size() && (text[at] != '\n' || quote.size() == 3); ++at) {
    if (text.substr(at).starts_with(quote)) {
      text.remove_prefix(at + quote.size());
      return value;
    }
    if (text[at] == '\\' && at + 1 < text.size()) {
      const char escaped = text[++at];
      if (is_raw || std::string_view("\\'\"\nnt").find(escaped) == std::string_view::npos) value += '\\';
      if (escaped != '\n') value += !is_raw && (escaped == 'n' || escaped == 't') ? ' ' : escaped;
    } else {
      value += text[at];
    }
  }
  return std::nullopt;
}

std::optional<Token> take_token(std::string_view& text) {
  const bool is_number = is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1]));
  std::size_t size = 0;
  const auto continues_number = [&] {
    return text[size] == '.' ||
           (size > 0 && (text[size] == '-' || text[size] == '+') && (text[size - 1] == 'e' || text[size - 1] == 'E'));
  };
  while (size < text.size() && (is_word_letter(text[size]) || (is_number && continues_number()))) ++size;

  const std::string prefix = to_lower(text.substr(0, std::min<std::size_t>(size, 3)));
  const bool opens_string = size < text.size() && (text[size] == '"' || text[size] == '\'');
  if (opens_string && size <= 2 && prefix.find_first_not_of("urb") == std::string::npos) {
    text.remove_prefix(size);
    const std::optional<std::string> value = take_string(text, prefix.find('r') != std::string::npos);
    return value ? std::optional(Token{Kind::string, *value}) : std::nullopt;
  }
  Token token{size == 0   ? Kind::symbol
              : is_number ? Kind::number
                          : Kind::name,
              std::string(text.substr(0, std::max<std::size_t>(size, 1)))};
  text.remove_prefix(token.text.size());
  return token;
}

std::optional<Token> evaluate_plain(Tokens tokens, const Constants& constants) {
  if (tokens.empty()) return std::nullopt;
  if (tokens.size() == 1 && tokens[0].kind == Kind::name) {
    const auto found = constants.find(tokens[0].text);
    return found == constants.end() ? std::nullopt : std::optional(found->second);
  }
  if (std::all_of(tokens.begin(), tokens.end(), [](const Token& token) { return token.kind == Kind::string; })) {
    Token joined{Kind::string, {}};
    for (const Token& token : tokens) joined.text += token.text;
    return joined.text.size() <= longest_value_bytes ? std::optional(joined) : std::nullopt;
  }
  const bool is_signed = tokens.size() == 2 && (tokens[0].is('-') || tokens[0].is('+'));
  const std::string& digits = tokens.back().text;
  if (tokens.size() != (is_signed ? 2U : 1U) || tokens.back().kind != Kind::number || digits.size() > 100)
    return std::nullopt;
  const std::optional<double> number = parse_number(digits);
  // In Python 2, 010 is eight.
  if (!number || (digits[0] == '0' && *number >= 8 && std::all_of(digits.begin(), digits.end(), is_digit)))
    return std::nullopt;
  return Token{Kind::number, tokens[0].is('-') ? fmt::format("-{}", digits) : digits};
}

std::optional<Token> format_percent(std::string_view format, const std::vector<Tokens>& arguments,
                                    const Constants& constants) {
  Token result{Kind::string, {}};
  auto argument = arguments.begin();
  for (std::size_t at = 0; (at = format.find('%')) != std::string_view::npos; format.remove_prefix(at + 2)) {
    const char conversion = at + 1 < format.size() ? format[at + 1] : '?';
    std::optional<Token> value = Token{Kind::string, "%"};
    if (conversion != '%') value = argument == arguments.end() ? std::nullopt : evaluate_plain(*argument++, constants);
    const bool is_whole = value && value->text.find_first_not_of("-0123456789") == std::string::npos;
    if (!value || !(conversion == '%' || conversion == 's' || (conversion == 'd' && is_whole))) return std::nullopt;
    result.text.append(format.substr(0, at)).append(value->text);
    if (result.text.size() > longest_value_bytes) return std::nullopt;
  }
  result.text += format;
  return argument == arguments.end() ? std::optional(result) : std::nullopt;
}

}  // namespace

std::vector<Statement> split_statements(std::string_view text, const std::string& source) {
  std::vector<Statement> statements;
  Statement current{1};
  std::size_t row = 1;
  int depth = 0;
  const auto end_statement = [&](bool is_indented) {
    if (!current.tokens.empty()) statements.push_back(std::move(current));
    current = {row, is_indented};
  };
  while (!text.empty()) {
    const std::string_view before = text;
    if (text[0] == '#') {
      text.remove_prefix(std::min(text.find('\n'), text.size()));
    } else if (text[0] == ' ' || text[0] == '\t' || text[0] == '\n' || text.starts_with("\\\n")) {
      text.remove_prefix(text[0] == '\\' ? 2 : 1);
    } else if (text[0] == ';' && depth == 0) {
      text.remove_prefix(1);
      end_statement(current.is_indented);
    } else if (std::optional<Token> token = take_token(text)) {
      depth = std::max(depth + nesting_of(*token), 0);
      // What follows the colon of an `if` or a `for` is as conditional as what is indented under it.
      current.is_indented = current.is_indented || (depth == 0 && token->is(':'));
      current.tokens.push_back(std::move(*token));
    } else {
      throw InputError(fmt::format("{}, row {}: a string is never closed", source, row));
    }
    row += static_cast<std::size_t>(std::count(before.begin(), before.end() - text.size(), '\n'));
    if (before[0] == '\n' && depth == 0) end_statement(text.starts_with(' ') || text.starts_with('\t'));
  }
  if (depth > 0) throw InputError(fmt::format("{}, row {}: a bracket is never closed", source, current.row));
  end_statement(false);
  return statements;
}

std::vector<Tokens> split_at_commas(Tokens tokens) {
  std::vector<Tokens> pieces;
  std::size_t first = 0;
  int depth = 0;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    depth += nesting_of(tokens[at]);
    if (depth != 0 || !tokens[at].is(',')) continue;
    pieces.push_back(tokens.subspan(first, at - first));
    first = at + 1;
  }
  if (first < tokens.size()) pieces.push_back(tokens.subspan(first));
  return pieces;
}

std::optional<Token> evaluate(Tokens tokens, const Constants& constants) {
  if (tokens.size() < 3 || tokens[0].kind != Kind::string || !tokens[1].is('%'))
    return evaluate_plain(tokens, constants);
  const Tokens rest = tokens.subspan(2);
  const bool is_tuple = rest.size() > 2 && rest.front().is('(') && rest.back().is(')');
  return format_percent(tokens[0].text,
                        is_tuple ? split_at_commas(rest.subspan(1, rest.size() - 2)) : std::vector{rest}, constants);
}

}  // namespace powermeter::python
