#pragma once

#include "analysis/crosscheck/crosscheck.hpp"
#include "analysis/render/tables.hpp"

namespace powermeter {

ResultTable crosscheck_table(const Crosscheck& check);
std::string crosscheck_json(const Crosscheck& check);

}  // namespace powermeter
