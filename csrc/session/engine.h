#pragma once

#include "session/scheduler.h"

namespace parakeet {

// A recogniser, and the scheduler that its sessions share.
class Engine : public Recogniser {
 public:
  using Recogniser::Recogniser;
  ~Engine();

  // The child of a fork gets a new one.
  Scheduler& scheduler();

 private:
  std::atomic<Scheduler*> scheduler_{nullptr};  // Without a lock, which a fork could leave held.
};

}  // namespace parakeet
