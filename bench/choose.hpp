#pragma once

#include <algorithm>
#include <cstdio>
#include <exception>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>

namespace powermeter::bench {

/// Prints the tables that the arguments name, or all. Returns the exit status.
inline int print_chosen(std::span<char*> arguments,
                        std::initializer_list<std::pair<std::string_view, void (*)()>> tables) try {
  for (const auto& [name, print] : tables) {
    if (!arguments.empty() && std::count(arguments.begin(), arguments.end(), name) == 0) continue;
    static_cast<void>(std::putchar('\n'));
    print();
    static_cast<void>(std::fflush(stdout));
  }
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 1;
}

}  // namespace powermeter::bench
