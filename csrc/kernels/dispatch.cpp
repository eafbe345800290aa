#include <cstdlib>
#include <string>

#include "base/errors.h"
#include "base/platform.h"
#include "kernels/kernels.h"

namespace parakeet {

// clang-format off
namespace avx512vnni { extern const Kernels kKernels; }
namespace avxvnni { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace neondot { extern const Kernels kKernels; }
namespace neon { extern const Kernels kKernels; }
namespace portable { extern const Kernels kKernels; }
// clang-format on

std::vector<const Kernels*> supported_kernels() {
  [[maybe_unused]] const CpuFeatures cpu = cpu_features();
  std::vector<const Kernels*> sets;
#ifdef PARAKEET_HAS_AVX512VNNI
  if (cpu.avx512_vnni) sets.push_back(&avx512vnni::kKernels);
#endif
#ifdef PARAKEET_HAS_AVXVNNI
  if (cpu.avx_vnni) sets.push_back(&avxvnni::kKernels);
#endif
#ifdef PARAKEET_HAS_AVX2
  if (cpu.avx2) sets.push_back(&avx2::kKernels);
#endif
#ifdef PARAKEET_HAS_NEONDOT
  if (cpu.neon_dot) sets.push_back(&neondot::kKernels);
#endif
#ifdef PARAKEET_HAS_NEON
  sets.push_back(&neon::kKernels);
#endif
  sets.push_back(&portable::kKernels);
  return sets;
}

const Kernels& select_kernels() {
  const char* variable = std::getenv("PARAKEET_ISA");
  const std::string wanted = variable ? variable : "";
  std::string offered;
  for (const Kernels* set : supported_kernels()) {
    if (wanted.empty() || wanted == set->name) return *set;
    offered += concat(offered.empty() ? "" : ", ", set->name);
  }
  throw OptionError("PARAKEET_ISA is '", wanted, "', but this processor runs only: ", offered);
}

}  // namespace parakeet
