#pragma once

namespace parakeet {

// Loops that run an instruction set at its peak, and return how many multiply-adds (MACs) they made.
struct Peak {
  const char* name;
  double (*int8_macs)();
  double (*float_macs)();
  const Peak* next;
};

inline const Peak* first_peak = nullptr;

}  // namespace parakeet
