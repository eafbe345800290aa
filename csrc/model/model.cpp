#include "model/model.h"

#include "base/errors.h"
#include "model/conformer.h"
#include "model/quartznet.h"

namespace parakeet {
namespace {

constexpr int kFirstFormatVersion = 2;

[[noreturn]] void refuse_foreign(const GgufFile& file) {
  const char* advice = "; convert the original checkpoint instead, with `parakeet-cpp convert`";
  if (file.has_key_under("stt.")) throw ModelError("it is in transcribe.cpp's GGUF layout", advice);
  const std::string architecture = file.text("general.architecture", "unknown");
  if (architecture == "parakeet-bundle") throw ModelError("it is a parakeet.cpp bundle of several models", advice);
  if (architecture != "parakeet") throw ModelError("not a Parakeet model: its architecture is '", architecture, "'");
  throw ModelError("it is in another project's GGUF layout, such as CrispASR's", advice);
}

FrontEnd identify_and_bind(const GgufFile& file) {
  if (!file.has_key("parakeet.arch")) refuse_foreign(file);
  if (file.flag("parakeet.ternary.present", false)) throw ModelError("ternary weights are not supported");
  const int version = file.integer("parakeet.format_version", kFirstFormatVersion, INT_MAX, kFirstFormatVersion);
  if (version > kFormatVersion) throw ModelError("its format version ", version, " needs a newer parakeet-cpp");
  return FrontEnd(file);
}

std::unique_ptr<const Encoder> bind_encoder(const GgufFile& file, int mels) {
  const std::string type = file.text("parakeet.encoder.type", "conformer");
  if (type == "conformer") return std::make_unique<Conformer>(file, mels);
  if (type == "quartznet") return std::make_unique<QuartzNet>(file, mels);
  throw ModelError("a '", type, "' encoder is not supported");
}

}  // namespace

Model::Model(GgufFile gguf)
    : file(std::move(gguf)),
      front_end(identify_and_bind(file)),
      encoder(bind_encoder(file, front_end.mels())),
      vocabulary(read_vocabulary(file.texts("parakeet.tokenizer.pieces"))),
      characters(characters_of(vocabulary)) {
  const int size = file.integer("parakeet.vocab_size", 1, 1 << 20);
  if (vocabulary.size() != static_cast<size_t>(size)) {
    throw ModelError("the vocabulary has ", vocabulary.size(), " pieces, not ", size);
  }
  if (Prompt::is_in(file)) prompt.emplace(file, encoder->width());
  // Some files name heads that they lack, so the tensors decide.
  if (Transducer::is_in(file)) transducer.emplace(file, encoder->width(), size);
  for (const char* name : {"decoder", "ctc_decoder"}) {
    const Scope head = Scope(file) / name / "decoder_layers.0";
    if (head.has_matrix()) ctc_head = head.linear(size + 1, encoder->width());
  }
  if (!transducer && !ctc_head) throw ModelError("it has neither a transducer nor a CTC head");
}

}  // namespace parakeet
