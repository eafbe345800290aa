#include "ops/device.h"

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cstring>

#include "base/errors.h"
#include "base/platform.h"
#include "ops/ggml_log.h"
#include "ops/weight_formats.h"

namespace parakeet {
namespace {

constexpr const char* kReference = "reference";
// Windows ends other threads before a library's exit handlers run, so a pass may never finish.
constexpr std::chrono::seconds kLongestWaitAtExit{10};

struct Gpu {
  DeviceInfo info;
  ggml_backend_dev_t handle;
};

// "cuda", "vulkan", "metal" or "cpu".
std::string kind_of(ggml_backend_dev_t device) {
  std::string kind = ggml_backend_reg_name(ggml_backend_dev_backend_reg(device));
  for (char& letter : kind) letter = static_cast<char>(std::tolower(letter));
  return kind == "mtl" ? "metal" : kind;
}

// Once GGML_VK_VISIBLE_DEVICES reveals one, only its name tells it from a GPU.
bool is_software_renderer(ggml_backend_dev_t device) {
  const std::string description = ggml_backend_dev_description(device);
  const auto names = {"llvmpipe", "SwiftShader", "Microsoft Basic Render"};
  return std::any_of(names.begin(), names.end(),
                     [&](const char* name) { return description.find(name) != std::string::npos; });
}

// CUDA sums in single precision only with bf16, which few other GPUs have matrix units for.
ggml_type narrow_type(const std::string& kind) {
  return kind == "vulkan" || kind == "metal" ? GGML_TYPE_F16 : GGML_TYPE_BF16;
}

// Discrete ones come first.
std::vector<Gpu> enumerate_gpus() {
  std::vector<Gpu> gpus;
  for (size_t backend = 0; backend < ggml_backend_reg_count(); ++backend) {
    ggml_backend_reg_t registry = ggml_backend_reg_get(backend);
    for (size_t index = 0; index < ggml_backend_reg_dev_count(registry); ++index) {
      ggml_backend_dev_t handle = ggml_backend_reg_dev_get(registry, index);
      const auto type = ggml_backend_dev_type(handle);
      if (type != GGML_BACKEND_DEVICE_TYPE_GPU && type != GGML_BACKEND_DEVICE_TYPE_IGPU) continue;
      gpus.push_back({{concat(kind_of(handle), ":", index), ggml_backend_dev_description(handle)}, handle});
    }
  }
  std::stable_partition(gpus.begin(), gpus.end(), [](const Gpu& gpu) {
    return ggml_backend_dev_type(gpu.handle) == GGML_BACKEND_DEVICE_TYPE_GPU;
  });
  return gpus;
}

struct Discovery {
  std::vector<Gpu> gpus;
  std::string driver_errors;
};

Discovery discover() {
  // Drivers abort in the child of a process that has used them.
  static const int64_t first_user = process_id();
  if (first_user != process_id()) return {};
  const GgmlErrorCapture errors;
  std::vector<Gpu> gpus = enumerate_gpus();
  // ggml starts each driver only once. Never destroyed, because a thread may load a model during exit.
  static const auto* const first_errors = new std::string(errors.text());
  return {std::move(gpus), *first_errors};
}

// CUDA also logs an error where there is simply no GPU, and the same one for no driver as for an old one.
bool is_driver_fault(const std::string& errors) {
  const auto says = [&](const char* text) { return errors.find(text) != std::string::npos; };
  if (errors.empty() || says("no CUDA-capable device") || says("stub library")) return false;
  return !says("CUDA driver version is insufficient") || has_cuda_driver();
}

}  // namespace

std::vector<DeviceInfo> list_gpus() {
  std::vector<DeviceInfo> infos;
  for (const Gpu& gpu : discover().gpus) infos.push_back(gpu.info);
  return infos;
}

std::shared_ptr<Device> Device::open(const std::string& name) {
  if (name == "cpu") return nullptr;
  if (name == kReference) return create(name, GraphRunner::on_one_cpu_thread());
  const auto [gpus, driver_errors] = discover();
  const std::string cause = driver_errors.empty() ? "" : concat(" (", driver_errors, ")");
  std::string present = "cpu";
  for (const Gpu& gpu : gpus) {
    const bool is_named = name == gpu.info.name || name == kind_of(gpu.handle);
    if (is_named || (name == "auto" && !is_software_renderer(gpu.handle))) {
      ggml_backend_ptr backend(ggml_backend_dev_init(gpu.handle, nullptr));
      if (!backend) throw OptionError(gpu.info.name, " failed to start", cause);
      std::shared_ptr<Device> device = create(gpu.info.name, GraphRunner(std::move(backend)));
      ggml_backend_dev_buffer_type(gpu.handle);  // Metal makes its last statics here.
      close_at_exit(device);
      return device;
    }
    present += ", " + gpu.info.name;
  }
  if (name != "auto") {
    throw OptionError("there is no device '", name, "'", cause, "; this build on this machine has: ", present);
  }
  if (is_driver_fault(driver_errors)) throw OptionError("the driver failed to start", cause);
  return nullptr;
}

Device::Device(std::string name, GraphRunner runner)
    : name_(std::move(name)),
      kind_(kind_of(ggml_backend_get_device(runner.backend()))),
      process_(process_id()),
      runner_(std::move(runner)) {}

std::shared_ptr<Device> Device::create(std::string name, GraphRunner runner) {
  return {new Device(std::move(name), std::move(runner)), [](Device* device) {
            if (!device->is_abandoned()) delete device;
          }};
}

// A static that is made after a driver has started is destroyed before the driver's own.
void Device::close_at_exit(const std::shared_ptr<Device>& device) {
  static std::mutex mutex;
  static auto* const opened = new std::vector<std::weak_ptr<Device>>;
  static const struct Closer {
    ~Closer() {
      if (process != process_id()) return;
      const std::scoped_lock lock(mutex);
      for (const std::weak_ptr<Device>& entry : *opened) {
        if (const std::shared_ptr<Device> alive = entry.lock()) alive->close();
      }
    }
    int64_t process = process_id();
  } closer;
  const std::scoped_lock lock(mutex);
  opened->erase(std::remove_if(opened->begin(), opened->end(), std::mem_fn(&std::weak_ptr<Device>::expired)),
                opened->end());
  opened->push_back(device);
}

// Metal's teardown asserts that no buffer remains. Other drivers need only to be left alone from now on.
void Device::close() {
  closed_ = true;
  const Lock lock(mutex_, kLongestWaitAtExit);
  if (!lock || kind_ != "metal") return;
  constants_.clear();
  runner_.reset();
}

bool Device::is_abandoned() const { return closed_ || process_ != process_id(); }

Device::Lock Device::lock() {
  if (process_ != process_id()) throw OptionError(name_, " does not survive a fork; start processes with 'spawn'");
  Lock lock(mutex_);
  if (closed_) throw Error(name_, " is closed, because the program is exiting");
  // Mesa 22's lavapipe writes to freed buffers that the unused bindings of earlier graphs still name.
  if (is_software_renderer(ggml_backend_get_device(runner().backend()))) runner().reopen_backend();
  return lock;
}

DeviceWeights::~DeviceWeights() {
  if (!device_ || device_->is_abandoned()) return;
  const std::scoped_lock lock(device_->mutex_);
  device_->constants_.erase(this);
}

ggml_tensor* DeviceWeights::constant(const void* key, ggml_type type, int64_t width, int64_t rows,
                                     const std::function<void(uint8_t*)>& fill) {
  Device::Constants& constants = device_->constants_[this];
  if (const auto known = constants.find(key); known != constants.end()) return known->second.tensor;
  ggml_context_ptr context(ggml_init({ggml_tensor_overhead(), nullptr, true}));
  ggml_tensor* tensor = ggml_new_tensor_2d(context.get(), type, width, rows);
  ggml_backend_buffer_ptr buffer(ggml_backend_alloc_ctx_tensors(context.get(), device_->runner().backend()));
  if (!buffer) throw std::bad_alloc();
  Buffer staged;
  fill(staged.reserve<uint8_t>(ggml_nbytes(tensor)));
  ggml_backend_tensor_set(tensor, staged.data<uint8_t>(), 0, ggml_nbytes(tensor));
  constants.emplace(key, Device::Constant{std::move(context), std::move(buffer), tensor});
  return tensor;
}

ggml_tensor* DeviceWeights::floats(const float* values, int64_t width, int64_t rows) {
  return constant(values, GGML_TYPE_F32, width, rows,
                  [&](uint8_t* bytes) { std::memcpy(bytes, values, width * rows * sizeof(float)); });
}

// Tensor cores are fastest on 16-bit floats.
ggml_tensor* DeviceWeights::matrices(const Linear& linear, ThreadPool& pool) {
  const Matrix& first = linear.matrices.front();
  const bool wide = first.format == WeightFormat::kF32;
  const ggml_type type = wide ? GGML_TYPE_F32 : narrow_type(device_->kind_);
  const size_t row_bytes = ggml_row_size(type, first.inputs);
  return constant(first.data, type, first.inputs, linear.outputs(), [&](uint8_t* bytes) {
    for (const Matrix& matrix : linear.matrices) {
      pool.run(divide_up(matrix.outputs, kStripColumns), [&](int strip, int /*thread*/) {
        const int row = strip * kStripColumns;
        Frames rows(std::min(kStripColumns, matrix.outputs - row), matrix.inputs);
        decode_rows(matrix, row, rows.count(), rows.row(0));
        ggml_quantize_chunk(type, rows.row(0), bytes + row * row_bytes, 0, rows.count(), rows.width(), nullptr);
      });
      bytes += matrix.outputs * row_bytes;
    }
  });
}

ggml_tensor* DeviceWeights::biases(const Linear& linear) {
  const auto biased = std::find_if(linear.matrices.begin(), linear.matrices.end(),
                                   [](const Matrix& matrix) { return matrix.bias != nullptr; });
  if (biased == linear.matrices.end()) return nullptr;
  return constant(biased->bias, GGML_TYPE_F32, linear.outputs(), 1, [&](uint8_t* bytes) {
    auto* target = reinterpret_cast<float*>(bytes);
    for (const Matrix& matrix : linear.matrices) {
      target =
          matrix.bias ? std::copy_n(matrix.bias, matrix.outputs, target) : std::fill_n(target, matrix.outputs, 0.0F);
    }
  });
}

}  // namespace parakeet
