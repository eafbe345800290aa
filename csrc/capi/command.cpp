// parakeet-cli: the `transcribe` and `info` commands of parakeet.cpp, with its flags and its output.
#include <algorithm>
#include <iomanip>
#include <iostream>
#include <map>
#include <utility>

#include "base/errors.h"
#include "capi/documents.h"
#include "capi/recogniser.h"
#include "ops/weight_formats.h"

namespace parakeet {
namespace {

constexpr const char* kUsage =
    "usage: parakeet-cli transcribe --model MODEL.gguf --input AUDIO.wav|- [--decoder ctc|tdt] [--lang LOCALE]\n"
    "                               [--threads N] [--timestamps] [--json] [--stream]\n"
    "       parakeet-cli info MODEL.gguf\n";

class UsageError : public Error {
  using Error::Error;
};

using Flags = std::map<std::string, std::string>;

Flags parse_flags(const std::vector<std::string>& arguments) {
  const auto is_among = [](const std::string& name, std::initializer_list<const char*> names) {
    return std::find(names.begin(), names.end(), name) != names.end();
  };
  Flags flags;
  for (size_t index = 1; index < arguments.size(); ++index) {
    const std::string& name = arguments[index];
    if (is_among(name, {"--timestamps", "--json", "--stream"})) {
      flags[name] = "";
    } else if (is_among(name, {"--model", "--input", "--decoder", "--lang", "--threads"})) {
      if (++index == arguments.size()) throw UsageError(name, " needs a value");
      flags[name] = arguments[index];
    } else if (arguments.front() == "info" && name.rfind('-', 0) != 0 && flags.empty()) {
      flags["--model"] = name;
    } else {
      throw UsageError("there is no flag '", name, "'");
    }
  }
  return flags;
}

const std::string& required(const Flags& flags, const std::string& name) {
  if (flags.count(name) == 0) throw UsageError(name, " is missing");
  return flags.at(name);
}

int decoder_of(const Flags& flags) {
  if (flags.count("--decoder") == 0) return 0;
  const std::string& name = flags.at("--decoder");
  if (name != "ctc" && name != "tdt" && name != "rnnt") throw UsageError("--decoder is '", name, "', not ctc or tdt");
  return name == "ctc" ? 1 : 2;
}

void warn(const std::string& message) { std::cerr << "warning: " << message << '\n'; }

void print_times(const Model& model, const Words& words) {
  for (const Word& word : words) {
    std::cout << seconds_text(model, word.start(), 2) << '-' << seconds_text(model, word.end(), 2) << "  " << word.text
              << "  (" << decimal_text(word.confidence(), 2) << ")\n";
  }
}

Words play(Engine& engine, const Request& request, const Recording& recording) {
  const std::unique_ptr<Stream> stream = Stream::open(engine, request, {});
  Words words;
  const char* lead = "[stream] ";  // Not before the input has proved readable.
  const auto show = [&](const Update& update) {
    std::cout << std::exchange(lead, "");
    auto word = update.words.begin();
    const auto show_words_before = [&](int64_t time) {
      for (; word != update.words.end() && word->start() <= time; words.push_back(*word++)) {
        std::cout << (words.empty() ? "" : " ") << word->text;
      }
    };
    for (const Event& event : update.events) {
      show_words_before(event.time);
      std::cout << (event.type == Marker::kEndOfUtterance ? " [EOU @ " : " [EOB @ ")
                << seconds_text(engine.model(), event.time, 2) << "s]";
    }
    show_words_before(INT64_MAX);
    std::cout.flush();
  };
  recording([&](Clip block) { show(stream->accept(block)); });
  show(stream->finish());
  std::cout << "\n[stream:final] " << joined_text(words) << '\n';
  return words;
}

void transcribe(const Flags& flags) {
  const auto has = [&](const char* name) { return flags.count(name) != 0; };
  if (has("--stream") && has("--json")) throw UsageError("--json cannot be combined with --stream");
  const std::string& input = required(flags, "--input");
  const int decoder = decoder_of(flags);
  const std::unique_ptr<Engine> engine =
      load_engine(required(flags, "--model"), has("--threads") ? std::optional(flags.at("--threads")) : std::nullopt);
  const Request request = make_request(*engine, decoder, has("--lang") ? flags.at("--lang").c_str() : nullptr);
  const Recording recording = wav_recording(*engine, input, warn);
  const Words words =
      has("--stream") ? play(*engine, request, recording) : std::move(recognise(*engine, request, {recording}).front());
  if (has("--json")) {
    std::cout << transcript_json(engine->model(), words) << '\n';
  } else if (has("--timestamps")) {
    print_times(engine->model(), words);
  } else if (!has("--stream")) {
    std::cout << joined_text(words) << '\n';
  }
}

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

void info(const Flags& flags) {
  const std::unique_ptr<Engine> engine = load_engine(required(flags, "--model"));
  const Model& model = engine->model();
  const MelPlan& plan = model.front_end.plan();
  std::cout << "parakeet-cpp " PARAKEET_VERSION "\nmodel: " << flags.at("--model") << '\n';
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
            concat(engine->device_name(), ", ", engine->kernels().name, " kernels, ", engine->threads(), " threads"));
}

}  // namespace
}  // namespace parakeet

int main(int count, char** values) try {
  using namespace parakeet;
  std::ios::sync_with_stdio(false);
  const std::vector<std::string> arguments(values + 1, values + count);
  const std::string command = arguments.empty() ? "" : arguments.front();
  if (!command.empty() && (arguments.back() == "--help" || arguments.back() == "-h")) {
    std::cout << kUsage;
  } else if (command == "transcribe" || command == "info") {
    (command == "info" ? info : transcribe)(parse_flags(arguments));
  } else {
    throw UsageError(command.empty() ? "a command is missing" : "there is no command '" + command + "'");
  }
  if (!std::cout.flush()) throw Error("the output cannot be written");
  return 0;
} catch (const parakeet::UsageError& error) {
  std::cerr << "parakeet-cli: " << error.what() << '\n' << parakeet::kUsage;
  return 2;
} catch (const std::exception& error) {
  std::cerr << "parakeet-cli: " << (dynamic_cast<const std::bad_alloc*>(&error) ? "out of memory" : error.what())
            << '\n';
  return 1;
}
