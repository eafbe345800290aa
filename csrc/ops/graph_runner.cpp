#include "ops/graph_runner.h"

#include <ggml-cpu.h>

#include <optional>
#include <utility>

#include "base/errors.h"
#include "ops/ggml_log.h"

namespace parakeet {

namespace {

// A GPU's ops take scratch memory beside the graph's, and abort where there is none.
bool leaves_room(ggml_backend_t backend, size_t graph_bytes) {
  constexpr size_t kLibraryBytes = size_t{128} << 20;
  if (ggml_backend_is_cpu(backend)) return true;
  size_t free = 0;
  size_t total = 0;
  ggml_backend_dev_memory(ggml_backend_get_device(backend), &free, &total);
  return free >= kLibraryBytes + graph_bytes / 2;
}

bool allocate(ggml_backend_t backend, ggml_gallocr_t allocator, ggml_cgraph* graph) {
  // On the CPU, ggml's errors would add nothing to "out of memory".
  std::optional<GgmlErrorCapture> errors;
  if (ggml_backend_is_cpu(backend)) errors.emplace();
  return ggml_gallocr_reserve(allocator, graph) && ggml_gallocr_alloc_graph(allocator, graph);
}

}  // namespace

GraphRunner::GraphRunner(ggml_backend_ptr backend) : backend_(std::move(backend)) {
  if (!backend_) throw std::bad_alloc();
}

GraphRunner GraphRunner::on_one_cpu_thread() {
  route_ggml_log();
  GraphRunner runner{ggml_backend_ptr(ggml_backend_cpu_init())};
  ggml_backend_cpu_set_n_threads(runner.backend(), 1);
  return runner;
}

void GraphRunner::reopen_backend() {
  ggml_backend_ptr reopened(ggml_backend_dev_init(ggml_backend_get_device(backend()), nullptr));
  if (!reopened) throw std::bad_alloc();
  backend_ = std::move(reopened);
}

ggml_context* GraphRunner::begin(size_t tensors) {
  context_.reset();
  capacity_ = tensors;
  const size_t bytes = tensors * ggml_tensor_overhead() + ggml_graph_overhead_custom(tensors, false);
  context_.reset(ggml_init({bytes, descriptions_.reserve<uint8_t>(bytes), true}));
  return context_.get();
}

void GraphRunner::run(ggml_tensor* output, const std::function<void()>& fill_inputs) {
  ggml_cgraph* graph = ggml_new_graph_custom(context_.get(), capacity_, false);
  ggml_set_output(output);
  if (output->view_src) ggml_set_output(output->view_src);
  ggml_build_forward_expand(graph, output);
  for (int index = 0; index < ggml_graph_n_nodes(graph); ++index) {
    ggml_tensor* node = ggml_graph_node(graph, index);
    // Vulkan would sum in 16 bits, also for strided floats. With bf16, asking would take CUDA off its tensor cores.
    if (node->op == GGML_OP_MUL_MAT && node->src[0]->type != GGML_TYPE_BF16) ggml_prec_set_acc(node, GGML_PREC_F32);
    if (!ggml_backend_supports_op(backend(), node)) {
      throw OptionError(ggml_backend_name(backend()), " cannot run this model: it lacks ", ggml_op_desc(node));
    }
  }

  if (!allocator_) allocator_.reset(ggml_gallocr_new(ggml_backend_get_default_buffer_type(backend())));
  if (!allocate(backend(), allocator_.get(), graph)) {
    release();
    throw std::bad_alloc();
  }
  const size_t held = ggml_gallocr_get_buffer_size(allocator_.get(), 0);
  if (std::exchange(held_bytes_, held) < held && !leaves_room(backend(), held)) {
    release();
    throw std::bad_alloc();
  }
  fill_inputs();
  const ggml_status status = ggml_backend_graph_compute(backend(), graph);
  if (status == GGML_STATUS_ALLOC_FAILED) throw std::bad_alloc();
  if (status != GGML_STATUS_SUCCESS) throw Error(ggml_backend_name(backend()), ": ", ggml_status_to_string(status));
}

size_t GraphRunner::held_bytes() const { return held_bytes_; }

void GraphRunner::release() {
  allocator_.reset();
  held_bytes_ = 0;
}

}  // namespace parakeet
