#include "capi/info.h"

#include <iomanip>
#include <iostream>

#include "base/errors.h"
#include "ops/weight_formats.h"

namespace parakeet {
namespace {

void print_row(const char* label, const std::string& value) {
  std::cout << "  " << std::left << std::setw(16) << label << ": " << value << '\n';
}

void describe_conformer(const GgufFile& file) {
  const auto number = [&](const char* name) {
    return file.integer(concat("parakeet.encoder.", name), -1, INT_MAX, -1);
  };
  const auto flag = [&](const char* name, bool fallback) {
    return file.flag(concat("parakeet.encoder.", name), fallback) ? "true" : "false";
  };
  print_row("d_model/layers/heads", concat(number("d_model"), " / ", number("n_layers"), " / ", number("n_heads")));
  print_row("conv_kernel/norm",
            concat(number("conv_kernel"), " / ", file.text("parakeet.encoder.conv_norm_type", "batch_norm")));
  print_row("xscaling", flag("xscaling", true));
  print_row("subsampling",
            concat("x", number("subsampling_factor"), " (ch=", number("subsampling_conv_channels"), ")"));
  print_row("att_context", concat("[", number("att_context_left"), ",", number("att_context_right"), "] ",
                                  file.text("parakeet.encoder.att_context_style", "regular")));
  print_row("causal ds/conv", concat(flag("causal_downsampling", false), " / ", flag("conv_causal", false)));
}

}  // namespace

void print_info(const Engine& engine, const std::string& path) {
  const Model& model = engine.model();
  const MelPlan& plan = model.front_end.plan();
  std::cout << "parakeet-cpp " PARAKEET_VERSION "\nmodel: " << path << '\n';
  print_row("arch", model.file.text("parakeet.arch"));
  if (model.file.has_key("parakeet.encoder.n_heads")) describe_conformer(model.file);
  const int window = model.file.integer("parakeet.preprocessor.win_length", 1, INT_MAX);
  print_row("mel/n_fft/win/hop", concat(plan.mels, " / ", plan.fft_size, " / ", window, " / ", plan.hop));
  print_row("vocab/blank", concat(model.vocabulary.size(), " / ", model.vocabulary.size()));
  std::string durations;
  for (const int frames : model.transducer ? model.transducer->durations() : std::vector<int>()) {
    durations += concat(durations.empty() ? "" : ",", frames);
  }
  if (!durations.empty()) print_row("tdt durations", "[" + durations + "]");
  if (!model.stream_bands().empty()) print_row("streaming", "enabled");
  print_row("weights", format_info(model.encoder->format()).name);
  print_row("runs on",
            concat(engine.device_name(), ", ", engine.kernels().name, " kernels, ", engine.threads(), " threads"));
}

}  // namespace parakeet
