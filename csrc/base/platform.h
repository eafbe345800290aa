// Everything that depends on the operating system or on asking the processor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <thread>

namespace parakeet {

// A whole file, mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  const uint8_t* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  uint8_t* data_ = nullptr;
  size_t size_ = 0;
};

// Takes part of a MappedFile out of the resident size, until it is next read. It would zero any other memory.
void release_mapped_pages(const void* data, size_t size);

struct CpuFeatures {
  bool avx2 = false;
  bool avx_vnni = false;
  bool avx512_vnni = false;
  bool neon_dot = false;
};
CpuFeatures cpu_features();

// The processors that this process may keep busy: its affinity, capped by its cgroup's quota.
// `root` is where /proc and /sys are looked for.
int usable_processors(const std::string& root = "");

int64_t process_id();

// Whether NVIDIA's driver is installed, in any version.
bool has_cuda_driver();

// Throws where there is no room for it, and not later: a thread that runs out of memory can still throw.
std::thread start_thread(std::function<void()> body);

// For a process of our own with many threads. glibc gives each its own heap, and each heap keeps what was freed.
void limit_malloc_arenas();

// Tells the processor that this thread is spinning.
void spin_pause();

}  // namespace parakeet
