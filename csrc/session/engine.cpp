#include "session/engine.h"

namespace parakeet {

Engine::~Engine() {
  const Scheduler* scheduler = scheduler_;
  if (scheduler && !scheduler->is_inherited()) delete scheduler;
}

Scheduler& Engine::scheduler() {
  Scheduler* known = scheduler_;
  if (known && !known->is_inherited()) return *known;
  auto fresh = std::make_unique<Scheduler>(*this);
  return scheduler_.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

}  // namespace parakeet
