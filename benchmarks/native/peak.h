#pragma once

namespace parakeet {

// Loops that run an instruction set at its peak, and return how many products they made.
struct Peak {
  const char* name;
  double (*int8_products)();
  double (*float_products)();
  const Peak* next;
};

inline const Peak* first_peak = nullptr;

}  // namespace parakeet
