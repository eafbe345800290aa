#include "model/transducer.h"

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "ops/weight_formats.h"

namespace parakeet {

namespace {

constexpr int kMostContenders = 8;
constexpr float kContenderMargin = 6;

}  // namespace

bool Transducer::is_in(const GgufFile& file) { return (Scope(file) / "joint.enc").has_matrix(); }

Transducer::Transducer(const GgufFile& file, int encoder_width, int vocabulary_size)
    : most_symbols_per_frame_(file.integer("parakeet.decoding.max_symbols", 1, 1000, 10)) {
  const int width = file.integer("parakeet.decoder.pred_hidden", 1, kLargestDimension);
  const int layers = file.integer("parakeet.decoder.pred_rnn_layers", 1, 16);
  const int joint_width = file.integer("parakeet.joint.joint_hidden", 1, kLargestDimension);
  const std::string activation = file.text("parakeet.joint.activation", "relu");
  if (activation != "relu") throw ModelError("a joint network with '", activation, "' is not supported");
  if (file.has_key("parakeet.tdt.durations")) durations_ = file.integers("parakeet.tdt.durations");
  if (std::any_of(durations_.begin(), durations_.end(), [](int frames) { return frames < 0 || frames > 1000; })) {
    throw ModelError("the key parakeet.tdt.durations is outside 0 to 1000");
  }

  const Scope prediction = Scope(file) / "decoder.prediction";
  embedding_ = (prediction / "embed").matrix(vocabulary_size + 1, width);
  const Scope lstm = prediction / "dec_rnn.lstm";
  for (int layer = 0; layer < layers; ++layer) {
    layers_.push_back({{{lstm.matrix(4 * width, width, concat("_ih_l", layer))}},
                       {{lstm.matrix(4 * width, width, concat("_hh_l", layer))}}});
  }
  const Scope joint = Scope(file) / "joint";
  encoder_projection_ = (joint / "enc").linear(joint_width, encoder_width);
  prediction_projection_ = (joint / "pred").linear(joint_width, width);
  // The last layer's number depends on whether a dropout came before it.
  const Scope net = joint / "joint_net";
  const int outputs = vocabulary_size + 1 + static_cast<int>(durations_.size());
  const Scope last = net / ((net / 1).has_matrix() ? 1 : 2);
  output_ = last.linear(outputs, joint_width);
  if (last.has_tensor("weight_precise")) {
    precise_output_ = last.matrix(outputs, joint_width, "_precise");
    if (precise_output_->format != WeightFormat::kF16) throw ModelError("the joint's precise weights are not f16");
    precise_output_->bias = output_.matrices.front().bias;
  }
}

Transducer::State Transducer::zero_state() const {
  const std::vector<float> zeros(layers_.size() * embedding_.inputs);
  return {zeros, zeros, std::vector<float>(output_.inputs())};
}

void Transducer::advance(Cpu& cpu, const std::vector<State*>& states, const std::vector<int>& tokens) const {
  const int rows = static_cast<int>(states.size());
  const int width = embedding_.inputs;
  Frames inputs(rows, width);
  Frames hidden(rows, width);
  Frames gates(rows, 4 * width);
  for (int row = 0; row < rows; ++row) decode_rows(embedding_, tokens[row], 1, inputs.row(row));
  size_t offset = 0;
  for (const LstmLayer& layer : layers_) {
    for (int row = 0; row < rows; ++row) std::copy_n(&states[row]->hidden[offset], width, hidden.row(row));
    cpu.linear(layer.from_input, inputs.row(0), rows, gates.row(0));
    cpu.linear(layer.from_hidden, hidden.row(0), rows, gates.row(0), gates.row(0));
    cpu.for_rows(rows, [&](int row, int /*thread*/) {
      cpu.kernels().lstm_cell(gates.row(row), width, &states[row]->cells[offset], inputs.row(row));
      std::copy_n(inputs.row(row), width, &states[row]->hidden[offset]);
    });
    offset += width;
  }
  Frames projected(rows, output_.inputs());
  cpu.linear(prediction_projection_, inputs.row(0), rows, projected.row(0));
  for (int row = 0; row < rows; ++row)
    std::copy_n(projected.row(row), projected.width(), states[row]->projected.begin());
}

Frames Transducer::logits(Cpu& cpu, const std::vector<const State*>& states,
                          const std::vector<const float*>& frames) const {
  Frames joined(static_cast<int>(states.size()), output_.inputs());
  for (int row = 0; row < joined.count(); ++row) {
    std::transform(states[row]->projected.begin(), states[row]->projected.end(), frames[row], joined.row(row),
                   [](float predicted, float encoded) { return std::max(0.0F, predicted + encoded); });
  }
  Frames logits(joined.count(), output_.outputs());
  cpu.linear(output_, joined.row(0), joined.count(), logits.row(0));
  if (precise_output_) {
    cpu.for_rows(logits.count(),
                 [&](int row, int /*thread*/) { refine(cpu.kernels(), joined.row(row), logits.row(row)); });
  }
  return logits;
}

// Rounding in this one quantised layer would change as many words as that in the whole encoder. But only the few
// leading tokens and the durations need to be exact.
void Transducer::refine(const Kernels& kernels, const float* joined, float* logits) const {
  std::array<int, kMostContenders> contenders{};
  const int count = kernels.find_leaders(logits, blank() + 1, kContenderMargin, contenders.data(), kMostContenders);
  const auto recompute = [&](int output) { logits[output] = kernels.multiply_row(*precise_output_, output, joined); };
  std::for_each_n(contenders.begin(), count, recompute);
  for (int output = blank() + 1; output < output_.outputs(); ++output) recompute(output);
}

}  // namespace parakeet
