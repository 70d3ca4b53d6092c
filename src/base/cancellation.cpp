#include "tokenmill/base/cancellation.h"

#include <chrono>

namespace tokenmill {
namespace {

thread_local const CancellationScope* innermost_scope = nullptr;

}  // namespace

CancellationScope::CancellationScope(std::stop_token token, void (*poll)())
    : outer_(std::exchange(innermost_scope, this)), token_(std::move(token)), poll_(poll) {
  if (outer_ == nullptr) return;
  if (!token_.stop_possible()) token_ = outer_->token_;
  if (poll_ == nullptr) poll_ = outer_->poll_;
}

CancellationScope::~CancellationScope() { innermost_scope = outer_; }

std::stop_token CancellationScope::get_token() {
  return innermost_scope != nullptr ? innermost_scope->token_ : std::stop_token();
}

void check_cancelled() {
  const CancellationScope* scope = innermost_scope;
  if (scope == nullptr) return;
  if (scope->token_.stop_requested()) throw Cancelled();
  if (scope->poll_ == nullptr) return;
  constexpr std::chrono::milliseconds kPollInterval(100);
  thread_local std::chrono::steady_clock::time_point last_poll_time;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_poll_time < kPollInterval) return;
  last_poll_time = now;
  scope->poll_();
}

}  // namespace tokenmill
