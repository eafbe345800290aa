#include "base/platform.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <fstream>
#include <new>
#include <system_error>
#include <thread>

#ifdef __linux__
#include <sched.h>
#include <sys/auxv.h>
#endif
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/errors.h"

namespace parakeet {
namespace {

// Whole processors granted by one cgroup folder, in either version's files.
int cgroup_quota(const std::string& folder) {
  long long quota = 0;
  long long period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>(std::clamp<long long>(quota / period, 1, INT_MAX)) : INT_MAX;
}

// The tightest quota on the way from this process's cgroups up to their roots.
int cgroup_limit(const std::string& root) {
  int limit = INT_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    const std::string mount = concat(root, "/sys/fs/cgroup/", controllers);
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      limit = std::min(limit, cgroup_quota(mount + path));
    }
  }
  return limit;
}

}  // namespace

MappedFile::MappedFile(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) throw ModelError(std::generic_category().message(errno));
  struct stat status{};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) {
    close(descriptor);
    throw ModelError(S_ISREG(status.st_mode) ? "the file is empty" : "not a regular file");
  }
  size_ = status.st_size;
  void* mapping = mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor, 0);
  const int cause = errno;
  close(descriptor);
  if (mapping == MAP_FAILED && cause == ENOMEM) throw std::bad_alloc();
  if (mapping == MAP_FAILED) throw ModelError(std::generic_category().message(cause));
  data_ = static_cast<uint8_t*>(mapping);
#ifdef MADV_HUGEPAGE
  madvise(mapping, size_, MADV_HUGEPAGE);
#endif
}

MappedFile::~MappedFile() { munmap(data_, size_); }

void release_mapped_pages(const void* data, size_t size) {
  const size_t lead = reinterpret_cast<uintptr_t>(data) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<char*>(static_cast<const char*>(data)) - lead, size + lead, MADV_DONTNEED);
}

CpuFeatures cpu_features() {
  CpuFeatures features;
#if defined(__x86_64__)
  // The builtin also asks whether the system saves the registers, but older compilers lack some of its names.
  unsigned a = 0, b = 0, c = 0, d = 0;
  const bool f16c = __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
  features.avx2 = f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  features.avx_vnni = features.avx2 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & (1U << 4));
  features.avx512_vnni = features.avx2 && __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
                         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#elif defined(__aarch64__) && defined(__linux__)
  features.neon_dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__aarch64__) && defined(__APPLE__)
  features.neon_dot = true;
#endif
  return features;
}

int usable_processors(const std::string& root) {
  int count = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
#endif
  return std::max(1, std::min(count, cgroup_limit(root)));
}

int64_t process_id() { return getpid(); }

void spin_pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace parakeet
