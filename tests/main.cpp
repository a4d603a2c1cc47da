#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <sys/resource.h>

#include <string_view>

#include <doctest/doctest.h>

#include "tests/support/virtual_clock.hpp"

namespace {

/// A test that has a suite runs on the virtual clock, unless its name ends with "in real time".
struct ClockChoice final : doctest::IReporter {
  explicit ClockChoice(const doctest::ContextOptions& /*options*/) {}

  void test_case_start(const doctest::TestCaseData& test) override {
    if (std::string_view(test.m_name).ends_with("in real time")) return;
    ::setpriority(PRIO_PROCESS, 0, 3);  // Only tests in real time mind a delay.
    if (*test.m_test_suite != '\0') powermeter::test::start_virtual_clock();
  }
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {
    powermeter::test::stop_virtual_clock();
  }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*assertion*/) override {}
  void log_message(const doctest::MessageData& /*message*/) override {}
};

}  // namespace

REGISTER_LISTENER("clock", 1, ClockChoice);
