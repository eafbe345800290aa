// Loads a model where the only GPU is ggml's CPU back end, posing as Metal with one fault. tests/test_backend.py runs
// it. Usage: fake_gpu MODEL DEVICE SCENARIO. It prints the device that was taken, and then the warning.
#include <ggml-backend-impl.h>
#include <ggml-cpu.h>
#include <ggml-impl.h>

#include <cmath>
#include <future>
#include <iostream>
#include <tuple>
#include <utility>

#include "pipeline/recogniser.h"

namespace parakeet {
namespace {

std::string_view scenario;
std::atomic<int> live_buffers{0};
std::atomic<bool> torn_down{false};
std::unique_ptr<Recogniser> global_recogniser;  // Destroyed after the driver.

ggml_backend_reg registry;
ggml_backend_device gpu;
ggml_backend_buffer_type buffer_type;
decltype(ggml_backend_i::graph_compute) compute_on_cpu;
decltype(ggml_backend_buffer_i::free_buffer) free_on_cpu;

// As ggml_metal_rsets_free does.
struct Driver {
  ~Driver() {
    GGML_ASSERT(live_buffers == 0);
    torn_down = true;
  }
};

void abort_as_cuda_does() {
  GGML_LOG_ERROR("an illegal memory access\n");
  GGML_ABORT("GPU error");
}

ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t /*type*/, size_t bytes) {
  if (scenario == "too-small" && live_buffers >= 10) return nullptr;
  if (scenario == "aborts") abort_as_cuda_does();
  ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), bytes);
  free_on_cpu = std::exchange(buffer->iface.free_buffer, [](ggml_backend_buffer_t freed) {
    GGML_ASSERT(!torn_down);
    --live_buffers;
    free_on_cpu(freed);
  });
  ++live_buffers;
  return buffer;
}

// Metal may read any row whose width divides by four as float4, except to copy it.
void check_alignment(const ggml_tensor* node) {
  if (ggml_op_is_empty(node->op) || node->op == GGML_OP_CONT) return;
  for (const ggml_tensor* source : node->src) {
    if (!source || source->nb[0] != sizeof(float) || source->ne[0] % 4 != 0) continue;
    auto offsets = reinterpret_cast<uintptr_t>(source->data);
    for (int axis = 1; axis < GGML_MAX_DIMS; ++axis) offsets |= source->ne[axis] > 1 ? source->nb[axis] : 0;
    if (offsets % (4 * sizeof(float)) != 0) GGML_ABORT("%s reads rows that are not aligned", ggml_op_desc(node));
  }
}

ggml_status compute(ggml_backend_t backend, ggml_cgraph* graph) {
  GGML_ASSERT(!torn_down);
  GGML_LOG_INFO("chatter\n");
  GGML_LOG_WARN("chatter\n");
  if (scenario == "fails") {
    GGML_LOG_ERROR("the device is lost\n");
    return GGML_STATUS_FAILED;
  }
  if (scenario == "throws") throw std::runtime_error("ErrorDeviceLost");
  for (int index = 0; index < graph->n_nodes; ++index) {
    ggml_tensor* node = graph->nodes[index];
    check_alignment(node);
    if (scenario == "wrong" && node->op == GGML_OP_UNARY) ggml_set_op_params_i32(node, 0, GGML_UNARY_OP_ABS);
  }
  const ggml_status status = compute_on_cpu(backend, graph);
  if (scenario == "nan") *ggml_get_data_f32(ggml_graph_node(graph, -1)) = NAN;
  return status;
}

ggml_backend_t start(ggml_backend_dev_t /*device*/, const char* /*parameters*/) {
  if (scenario == "does-not-start") return nullptr;
  ggml_backend_t backend = ggml_backend_cpu_init();
  ggml_backend_cpu_set_n_threads(backend, 1);
  backend->device = &gpu;
  compute_on_cpu = std::exchange(backend->iface.graph_compute, compute);
  return backend;
}

// A scenario that is a sentence is the error of a driver that finds no device.
size_t count_devices(ggml_backend_reg_t /*registry*/) {
  static const Driver driver;
  if (scenario == "aborts-at-start") abort_as_cuda_does();
  if (scenario.find(' ') == std::string_view::npos) return 1;
  GGML_LOG_ERROR("%s\n", std::string(scenario).c_str());
  return 0;
}

void register_gpu() {
  gpu = *ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
  gpu.reg = &registry;
  gpu.iface.get_type = [](ggml_backend_dev_t) { return GGML_BACKEND_DEVICE_TYPE_GPU; };
  gpu.iface.get_buffer_type = [](ggml_backend_dev_t) { return &buffer_type; };
  gpu.iface.init_backend = start;
  gpu.iface.supports_op = [](ggml_backend_dev_t, const ggml_tensor* node) {
    return scenario != "lacks-an-op" || node->op != GGML_OP_CONV_2D_DW;
  };
  buffer_type = *ggml_backend_cpu_buffer_type();
  buffer_type.iface.alloc_buffer = allocate;
  registry.iface.get_name = [](ggml_backend_reg_t) { return "MTL"; };
  registry.iface.get_device = [](ggml_backend_reg_t, size_t) { return &gpu; };
  // A real driver starts within the recogniser's first look for devices, and not before.
  registry.iface.get_device_count = [](ggml_backend_reg_t) { return size_t{0}; };
  ggml_backend_register(&registry);
  registry.iface.get_device_count = count_devices;
}

void encode(Recogniser& recogniser, int seconds) {
  const std::vector<float> samples(seconds * recogniser.model().front_end.sample_rate());
  Inference inference(recogniser, nullptr);
  inference.encode(inference.features({{samples.data(), static_cast<int64_t>(samples.size())}}),
                   Settings(recogniser.model(), {}));
}

void keep_busy(Recogniser* recogniser) {
  std::promise<void> started;
  std::future<void> running = started.get_future();
  std::thread([recogniser, started = std::move(started)]() mutable {
    started.set_value();
    try {
      while (true) encode(*recogniser, 1);
    } catch (const std::exception&) {
      return;
    }
  }).detach();
  running.wait();
}

// A second model on the device must take its own buffers, and give them all back.
void load_another(const Recogniser& recogniser, const std::string& path) {
  const int before = live_buffers;
  {
    const Recogniser other(GgufFile(path), recogniser.backend());
    GGML_ASSERT(live_buffers == 2 * before - 1);  // They share the graph's.
  }
  GGML_ASSERT(live_buffers == before);
}

void run(const std::string& path, const std::string& device) {
  register_gpu();
  auto recogniser = std::make_unique<Recogniser>(path, device, 1);
  std::cout << recogniser->device_name() << '\n' << recogniser->warning() << '\n';
  if (recogniser->device_name() == "cpu") GGML_ASSERT(live_buffers == 0);
  if (scenario == "shared") load_another(*recogniser, path);
  encode(*recogniser, scenario == "long" ? 45 : 1);
  if (scenario == "global") global_recogniser = std::move(recogniser);
  if (scenario == "busy") keep_busy(recogniser.release());
  if (scenario == "leaked") std::ignore = recogniser.release();
}

}  // namespace
}  // namespace parakeet

int main(int count, char** arguments) try {
  if (count != 4) return 2;
  parakeet::scenario = arguments[3];
  parakeet::run(arguments[1], arguments[2]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
