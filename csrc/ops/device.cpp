#include "ops/device.h"

#include <algorithm>
#include <cctype>
#include <cstring>

#include "base/errors.h"
#include "base/platform.h"
#include "ops/weight_formats.h"

namespace parakeet {
namespace {

constexpr const char* kReference = "reference";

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
ggml_type narrow_type(ggml_backend_t backend) {
  const std::string kind = kind_of(ggml_backend_get_device(backend));
  return kind == "vulkan" || kind == "metal" ? GGML_TYPE_F16 : GGML_TYPE_BF16;
}

// Discrete ones come first.
std::vector<Gpu> find_gpus() {
  silence_ggml();
  std::vector<Gpu> gpus;
  // Drivers abort in the child of a process that has used them.
  static const int64_t first_user = process_id();
  if (first_user != process_id()) return gpus;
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

}  // namespace

std::vector<DeviceInfo> list_gpus() {
  std::vector<DeviceInfo> infos;
  for (const Gpu& gpu : find_gpus()) infos.push_back(gpu.info);
  return infos;
}

std::unique_ptr<Device> Device::open(const std::string& name) {
  if (name == "cpu") return nullptr;
  if (name == kReference) return std::make_unique<Device>(name, GraphRunner::on_one_cpu_thread());
  std::string present = "cpu";
  for (const Gpu& gpu : find_gpus()) {
    const bool is_named = name == gpu.info.name || name == kind_of(gpu.handle);
    if (is_named || (name == "auto" && !is_software_renderer(gpu.handle))) {
      return std::make_unique<Device>(gpu.info.name,
                                      GraphRunner(ggml_backend_ptr(ggml_backend_dev_init(gpu.handle, nullptr))));
    }
    present += ", " + gpu.info.name;
  }
  if (name == "auto") return nullptr;
  throw OptionError("there is no device '", name, "'; this build on this machine has: ", present);
}

Device::Device(std::string name, GraphRunner runner)
    : name_(std::move(name)), process_(process_id()), runner_(std::move(runner)) {}

bool Device::is_inherited() const { return process_ != process_id(); }

std::unique_lock<std::mutex> Device::lock() {
  if (is_inherited()) throw OptionError(name_, " does not survive a fork; start processes with 'spawn'");
  std::unique_lock lock(mutex_);
  // Mesa 22's lavapipe writes to freed buffers that the unused bindings of earlier graphs still name.
  if (is_software_renderer(ggml_backend_get_device(runner_.backend()))) runner_.reopen_backend();
  return lock;
}

ggml_tensor* Device::constant(const void* key, ggml_type type, int64_t width, int64_t rows,
                              const std::function<void(uint8_t*)>& fill) {
  if (const auto known = constants_.find(key); known != constants_.end()) return known->second.tensor;
  ggml_context_ptr context(ggml_init({ggml_tensor_overhead(), nullptr, true}));
  ggml_tensor* tensor = ggml_new_tensor_2d(context.get(), type, width, rows);
  ggml_backend_buffer_ptr buffer(ggml_backend_alloc_ctx_tensors(context.get(), runner_.backend()));
  if (!buffer) throw std::bad_alloc();
  Buffer staged;
  fill(staged.reserve<uint8_t>(ggml_nbytes(tensor)));
  ggml_backend_tensor_set(tensor, staged.data<uint8_t>(), 0, ggml_nbytes(tensor));
  constants_.emplace(key, Constant{std::move(context), std::move(buffer), tensor});
  return tensor;
}

ggml_tensor* Device::floats(const float* values, int64_t width, int64_t rows) {
  return constant(values, GGML_TYPE_F32, width, rows,
                  [&](uint8_t* bytes) { std::memcpy(bytes, values, width * rows * sizeof(float)); });
}

// Tensor cores are fastest on 16-bit floats.
ggml_tensor* Device::weights(const Linear& linear, ThreadPool& pool) {
  const Matrix& first = linear.matrices.front();
  const bool wide = first.format == WeightFormat::kF32;
  const ggml_type type = wide ? GGML_TYPE_F32 : narrow_type(runner_.backend());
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

ggml_tensor* Device::biases(const Linear& linear) {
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
