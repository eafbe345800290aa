// parakeet-cli: the `transcribe` and `info` commands of parakeet.cpp, with its flags and its output.
#include <algorithm>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>
#include <utility>

#include "base/errors.h"
#include "capi/documents.h"
#include "capi/info.h"
#include "capi/transcribe.h"
#include "decode/hotword_list.h"
#include "transcript/writer.h"

namespace parakeet {
namespace {

constexpr const char* kUsage =
    "usage: parakeet-cli transcribe --model MODEL.gguf --input AUDIO.wav|- [--decoder ctc|tdt] [--lang LOCALE]\n"
    "                               [--format txt|srt|vtt|tsv | --timestamps | --json] [--stream]\n"
    "                               [--hotwords PHRASES|FILE] [--beam-size N] [--threads N]\n"
    "       parakeet-cli info MODEL.gguf\n";

class UsageError : public Error {
  using Error::Error;
};

class Flags {
 public:
  explicit Flags(const std::vector<std::string>& arguments) {
    const auto is_among = [](const std::string& name, std::initializer_list<const char*> names) {
      return std::find(names.begin(), names.end(), name) != names.end();
    };
    for (size_t index = 1; index < arguments.size(); ++index) {
      const std::string& name = arguments[index];
      if (is_among(name, {"--timestamps", "--json", "--stream"})) {
        values_[name].emplace_back();
      } else if (is_among(name, {"--model", "--input", "--decoder", "--lang", "--threads", "--format", "--hotwords",
                                 "--beam-size"})) {
        if (++index == arguments.size()) throw UsageError(name, " needs a value");
        values_[name].push_back(arguments[index]);
      } else if (arguments.front() == "info" && name.rfind('-', 0) != 0 && values_.empty()) {
        values_["--model"].push_back(name);
      } else {
        throw UsageError("there is no flag '", name, "'");
      }
    }
  }

  bool has(const std::string& name) const { return values_.count(name) != 0; }
  std::vector<std::string> all(const std::string& name) const {
    return has(name) ? values_.at(name) : std::vector<std::string>();
  }
  std::optional<std::string> last(const std::string& name) const {
    return has(name) ? std::optional(values_.at(name).back()) : std::nullopt;
  }
  const std::string& required(const std::string& name) const {
    if (!has(name)) throw UsageError(name, " is missing");
    return values_.at(name).back();
  }
  void exclude(const std::string& name, const std::string& other) const {
    if (has(name) && has(other)) throw UsageError(name, " cannot be combined with ", other);
  }

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

void warn(const std::string& message) { std::cerr << "warning: " << message << '\n'; }

int decoder_of(const Flags& flags) {
  if (!flags.has("--decoder")) return 0;
  const std::string& name = flags.required("--decoder");
  if (name != "ctc" && name != "tdt" && name != "rnnt") throw UsageError("--decoder is '", name, "', not ctc or tdt");
  return name == "ctc" ? 1 : 2;
}

int beam_size_of(const Flags& flags) {
  const std::string text = flags.last("--beam-size").value_or("1");
  int size = 0;
  if (*std::from_chars(text.data(), text.data() + text.size(), size).ptr != 0 || size < 1 || size > kWidestBeam) {
    throw UsageError("--beam-size is '", text, "', not a number from 1 to ", kWidestBeam);
  }
  if (size > 1) flags.exclude("--beam-size", "--stream");
  return size;
}

Writer writer_of(const Flags& flags) try {
  return Writer(flags.last("--format").value_or("txt"));
} catch (const OptionError& error) {
  throw UsageError(error.what());
}

std::vector<Phrase> read_hotwords(const std::string& path) try {
  std::ifstream file(std::filesystem::u8path(path), std::ios::binary);
  if (!file) throw TextError(std::generic_category().message(errno));
  return parse_hotword_file(read_text([&](size_t count) {
    std::string block(count, 0);
    if (file.read(block.data(), static_cast<std::streamsize>(count)).bad()) {
      throw TextError(std::generic_category().message(errno));
    }
    return block.substr(0, file.gcount());
  }));
} catch (const TextError& error) {
  throw TextError(path, ": ", error.what());
}

std::vector<Phrase> hotwords_of(const Flags& flags) {
  std::vector<Phrase> phrases;
  for (const std::string& value : flags.all("--hotwords")) {
    const std::vector<Phrase> more = names_hotword_file(value) ? read_hotwords(value) : parse_hotword_list(value);
    phrases.insert(phrases.end(), more.begin(), more.end());
  }
  return merged_hotwords(phrases);
}

std::string two_decimals(double value) { return concat(std::fixed, std::setprecision(2), value); }

// Prints a stream's text as it becomes final, and returns all of it.
Result play(Session& session, const Recording& recording) {
  Result whole;
  TextJoiner joiner;
  const char* lead = "[stream] ";  // Not before the input has proved readable.
  transcribe(session, {recording}, [&](Result update) {
    std::cout << std::exchange(lead, "");
    auto word = update.words.begin();
    const auto show_words_before = [&](double time) {
      for (; word != update.words.end() && word->start <= time; ++word) std::cout << joiner.add(word->text);
    };
    for (const TimedEvent& event : update.events) {
      show_words_before(event.time);
      std::cout << (event.type == "eou" ? " [EOU @ " : " [EOB @ ") << two_decimals(event.time) << "s]";
    }
    show_words_before(INFINITY);
    std::cout.flush();
    whole.extend(std::move(update));
  });
  std::cout << "\n[stream:final] " << as_opening(whole.text) << '\n';
  return whole;
}

// What was finished before a failure still comes out as a whole document.
void write_document(Session& session, const Recording& recording, Writer& writer) {
  bool has_begun = false;
  try {
    transcribe(session, {recording}, [&](const Result& result) {
      has_begun = true;
      std::cout << writer.add(result.text, result.words, result.done) << std::flush;
    });
  } catch (const AudioError&) {
    if (has_begun) std::cout << writer.finish();
    throw;
  }
  std::cout << writer.finish();
}

void run_transcribe(const Flags& flags) {
  flags.exclude("--json", "--stream");
  for (const char* other : {"--json", "--timestamps"}) flags.exclude("--format", other);
  const Recording recording = wav_recording(flags.required("--input"), warn);
  const int decoder = decoder_of(flags);
  const int beam_size = beam_size_of(flags);
  Writer writer = writer_of(flags);
  const std::vector<Phrase> phrases = hotwords_of(flags);

  const std::shared_ptr<Engine> engine = load_engine(flags.required("--model"), warn, flags.last("--threads"));
  SessionOptions options = make_options(*engine, decoder, flags.last("--lang").value_or("").c_str());
  options.mode = flags.has("--stream") ? Mode::kLive : Mode::kWindows;
  options.decoding.beam_size = beam_size;
  options.decoding.hotwords = std::make_shared<Hotwords>(phrases, engine->model().characters);
  if (const auto& left_out = options.decoding.hotwords->unspellable(); !left_out.empty())
    warn(unspellable_warning(left_out));
  Session session(engine, options);

  if (flags.has("--format") || !(flags.has("--stream") || flags.has("--json") || flags.has("--timestamps"))) {
    return write_document(session, recording, writer);
  }
  const Result whole =
      flags.has("--stream") ? play(session, recording) : std::move(transcribe_whole(session, {recording}).front());
  if (flags.has("--json")) {
    std::cout << transcript_json(engine->model(), whole) << '\n';
  } else if (flags.has("--timestamps")) {
    for (const TimedWord& word : whole.words) {
      std::cout << two_decimals(word.start) << '-' << two_decimals(word.end) << "  " << word.text << "  ("
                << two_decimals(word.confidence) << ")\n";
    }
  }
}

void run_info(const Flags& flags) {
  print_info(*load_engine(flags.required("--model"), warn), flags.required("--model"));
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
    (command == "info" ? run_info : run_transcribe)(Flags(arguments));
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
