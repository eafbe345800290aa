#include "base/platform.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <fstream>
#include <memory>
#include <new>
#include <system_error>
#include <thread>

#ifdef _WIN32
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
#else
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#endif
#ifdef __linux__
#include <sched.h>
#include <sys/auxv.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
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

#ifdef _WIN32

MappedFile::MappedFile(const std::string& path) {
  using Handle = std::unique_ptr<void, decltype(&CloseHandle)>;
  const auto fail = [] {
    const DWORD cause = GetLastError();
    if (cause == ERROR_NOT_ENOUGH_MEMORY || cause == ERROR_COMMITMENT_LIMIT) throw std::bad_alloc();
    throw ModelError(std::system_category().message(static_cast<int>(cause)));
  };
  HANDLE opened = CreateFileW(std::filesystem::u8path(path).c_str(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE,
                              nullptr, OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr);
  if (opened == INVALID_HANDLE_VALUE) fail();
  const Handle file(opened, CloseHandle);
  LARGE_INTEGER size{};
  if (GetFileType(opened) != FILE_TYPE_DISK || !GetFileSizeEx(opened, &size)) throw ModelError("not a regular file");
  if (size.QuadPart == 0) throw ModelError("the file is empty");
  size_ = size.QuadPart;
  const Handle mapping(CreateFileMappingW(opened, nullptr, PAGE_READONLY, 0, 0, nullptr), CloseHandle);
  if (!mapping) fail();
  data_ = static_cast<uint8_t*>(MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, 0));
  if (!data_) fail();
}

MappedFile::~MappedFile() { UnmapViewOfFile(data_); }

// Unlocking pages that are not locked takes them out of the working set.
void release_mapped_pages(const void* data, size_t size) { VirtualUnlock(const_cast<void*>(data), size); }

int64_t process_id() { return GetCurrentProcessId(); }

bool has_cuda_driver() { return LoadLibraryExW(L"nvcuda.dll", nullptr, LOAD_LIBRARY_AS_DATAFILE) != nullptr; }

#else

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

int64_t process_id() { return getpid(); }

bool has_cuda_driver() { return dlopen("libcuda.so.1", RTLD_LAZY) != nullptr; }

#endif

CpuFeatures cpu_features() {
  CpuFeatures features;
#if defined(__x86_64__)
  // __builtin_cpu_supports needs a library that Clang does not link on Windows.
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  constexpr unsigned kAvxRegisters = 0x06, kAvx512Registers = 0xE6, kAvxVnni = 1U << 4;
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return features;
  unsigned saved = 0;  // The registers that the system saves for each thread.
  asm volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  features.avx2 = has(saved, kAvxRegisters) && __get_cpuid_count(7, 0, &a, &b, &c, &d) && has(b, bit_AVX2);
  features.avx512_vnni = features.avx2 && has(saved, kAvx512Registers) && has(c, bit_AVX512VNNI) &&
                         has(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
  features.avx_vnni = features.avx2 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && has(a, kAvxVnni);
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

// A loaded library's thread-local data, which exceptions need too, is allocated on first use, and glibc aborts if that
// fails. So the thread uses it at once, having seen that there is room.
std::thread start_thread(std::function<void()> body) {
  constexpr size_t kRoom = size_t{64} << 10;
  enum State : uint8_t { kStarting, kRunning, kFailed };
  std::atomic<State> state{kStarting};
  std::thread thread([&state, body = std::move(body)] {
    void* volatile room = std::malloc(kRoom);
    if (!room) return state.store(kFailed);
    std::free(room);
    [[maybe_unused]] thread_local volatile int ours = 0;
    ours = std::uncaught_exceptions();
    state = kRunning;
    body();
  });
  while (state == kStarting) std::this_thread::yield();
  if (state == kRunning) return thread;
  thread.join();
  throw std::bad_alloc();
}

void limit_malloc_arenas() {
#ifdef __GLIBC__
  mallopt(M_ARENA_MAX, 2);
#endif
}

void spin_pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace parakeet
