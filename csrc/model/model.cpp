#include "model/model.h"

#include "base/errors.h"

namespace parakeet {
namespace {

FrontEnd identify_and_bind(const GgufFile& file) {
  if (!file.has_key("parakeet.arch")) {
    const std::string architecture = file.text("general.architecture", "unknown");
    if (architecture != "parakeet") throw ModelError("not a Parakeet model: its architecture is '", architecture, "'");
    throw ModelError("a Parakeet model in another project's GGUF layout; convert the original checkpoint instead");
  }
  const int version = file.integer("parakeet.format_version", 1, INT_MAX, 1);
  if (version > kFormatVersion) throw ModelError("its format version ", version, " needs a newer parakeet-cpp");
  return FrontEnd(file);
}

}  // namespace

Model::Model(const std::string& path)
    : file(path),
      front_end(identify_and_bind(file)),
      encoder(file, front_end.mels()),
      vocabulary(read_vocabulary(file.texts("parakeet.tokenizer.pieces"))) {
  const int size = file.integer("parakeet.vocab_size", 1, 1 << 20);
  if (vocabulary.size() != static_cast<size_t>(size)) {
    throw ModelError("the vocabulary has ", vocabulary.size(), " pieces, not ", size);
  }
  // Some files name heads that they lack, so the tensors decide.
  if (Transducer::is_in(file)) transducer.emplace(file, encoder.width(), size);
  for (const char* name : {"decoder", "ctc_decoder"}) {
    const Scope head = Scope(file) / name / "decoder_layers.0";
    if (head.has_matrix()) ctc_head = head.linear(size + 1, encoder.width());
  }
  if (!transducer && !ctc_head) throw ModelError("it has neither a transducer nor a CTC head");
}

}  // namespace parakeet
