#include "cli/log_output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/log_options.hpp"
#include "cli/setters.hpp"
#include "drivers/recording/output_file.hpp"

namespace powermeter::cli {
namespace {

class WholeFile {
 public:
  explicit WholeFile(const std::string& path)
      : path_(path),
        unfinished_(can_read_twice(path) && !path.starts_with("/dev/")
                        ? fmt::format("{}.{}.unfinished", path, ::getpid())
                        : ""),
        file_(path == "-" ? UniqueFd(::dup(STDOUT_FILENO)) : open_output(is_file() ? unfinished_ : path, O_APPEND),
              path == "-" ? "standard output" : path, compression_of(path)) {}
  WholeFile(const WholeFile&) = delete;
  WholeFile& operator=(const WholeFile&) = delete;
  ~WholeFile() {
    if (is_file()) ::unlink(unfinished_.c_str());
  }

  [[nodiscard]] bool is_file() const { return !unfinished_.empty(); }
  void write(std::string_view rows) { file_.write(rows); }
  void finish() const {
    if (is_file() && (!sync_data(file_.fd()) || std::rename(unfinished_.c_str(), path_.c_str()) != 0))
      throw_errno("cannot write " + path_);
  }

 private:
  std::string path_;
  std::string unfinished_;
  OutputFile file_;
};

}  // namespace

std::vector<Command::Option> LogOutput::options() {
  return {{"-o,--output", "FILE", "Write here, and its events beside it (default: standard output)", set_text(path)},
          {"--force", "", "Replace a file that exists", set_flag(force)}};
}

std::optional<WrittenLog> LogOutput::write(ReportRequest& request,
                                           const std::function<WrittenLog(const TextSink&)>& make) const try {
  if (path != "-") {
    refuse_shared_files({{"--output", path}, {"its events", events_path_of(path)}}, inputs_of(request));
    for (const std::string& written : {path, events_path_of(path)})
      check_output_path(written, force ? IfExists::replace : IfExists::refuse);
  }
  prepare_to_read(request);
  WholeFile output(path);
  WrittenLog log = make([&](std::string_view rows) { output.write(rows); });
  show_status({});
  output.finish();
  if (output.is_file() && log.events.empty()) {
    ::unlink(events_path_of(path).c_str());
  } else if (output.is_file()) {
    replace_file(events_path_of(path), log.events, false);
  } else if (!log.events.empty()) {
    log.warnings.push_back({"events_dropped", "the log's markers and gaps are kept only beside a file; give -o"});
  }
  print_whole_to_stderr(format_warnings(log.warnings, true));
  return log;
} catch (const OutputClosed&) {
  return std::nullopt;
}

}  // namespace powermeter::cli
