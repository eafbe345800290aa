#include "model/languages.h"

#include <algorithm>

#include "base/errors.h"
#include "base/unicode.h"

namespace parakeet {
namespace {

struct Language {
  std::string_view code;
  std::u32string_view names;    // Folded, each between spaces.
  std::u32string_view script;   // Empty where only a prompt can choose the language.
  std::u32string_view letters;  // Beyond the script's.
  std::u32string_view loans;    // Allowed, but a vocabulary need not have them.
};

constexpr std::u32string_view kLatin = U"abcdefghijklmnopqrstuvwxyz";
constexpr std::u32string_view kCyrillic = U"абвгдежзийклмнопрстуфхцчшщьюя";
constexpr std::u32string_view kGreek = U"αβγδεζηθικλμνξοπρστυφχψω";

constexpr Language kLanguages[] = {
    {"bg", U" bulgarian bul български ", kCyrillic, U"ъ", U"ѝ"},
    {"cs", U" czech ces cze čeština ", kLatin, U"áčďéěíňóřšťúůýž", U""},
    {"da", U" danish dan dansk ", kLatin, U"æøå", U"é"},
    {"de", U" german deu ger deutsch ", kLatin, U"äöüß", U"é"},
    {"el", U" greek ell gre ελληνικά ", kGreek, U"άέήίόύώ", U"ϊϋΐΰ"},
    {"en", U" english eng ", kLatin, U"", U"éèëïçñ"},
    {"es", U" spanish spa español espanol ", kLatin, U"áéíñóúü", U""},
    {"et", U" estonian est eesti ", kLatin, U"äöõüšž", U""},
    {"fi", U" finnish fin suomi ", kLatin, U"äöå", U"šž"},
    {"fr", U" french fra fre français francais ", kLatin, U"àâçéèêëîïôùû", U"æœüÿ"},
    {"hr", U" croatian hrv hrvatski ", kLatin, U"čćđšž", U""},
    {"hu", U" hungarian hun magyar ", kLatin, U"áéíóöőúüű", U""},
    {"it", U" italian ita italiano ", kLatin, U"àèéìòù", U"íîóú"},
    {"lt", U" lithuanian lit lietuvių ", kLatin, U"ąčęėįšųūž", U""},
    {"lv", U" latvian lav latviešu ", kLatin, U"āčēģīķļņšūž", U""},
    {"mt", U" maltese mlt malti ", kLatin, U"ċġħż", U"àèìòù"},
    {"nl", U" dutch nld dut nederlands ", kLatin, U"éèëïöü", U"áíóúêç"},
    {"pl", U" polish pol polski ", kLatin, U"ąćęłńóśźż", U""},
    {"pt", U" portuguese por português portugues ", kLatin, U"áâãàçéêíóôõú", U"ü"},
    {"ro", U" romanian ron rum română ", kLatin, U"ăâîșț", U"şţ"},
    {"ru", U" russian rus русский ", kCyrillic, U"ъыэ", U"ё"},
    {"sk", U" slovak slk slo slovenčina ", kLatin, U"áäčďéíĺľňóôŕšťúýž", U""},
    {"sl", U" slovenian slovene slv slovenščina ", kLatin, U"čšž", U"ćđ"},
    {"sv", U" swedish swe svenska ", kLatin, U"åäö", U"é"},
    {"uk", U" ukrainian ukr українська ", kCyrillic, U"єії", U"ґ"},
    {"ar", U" arabic ara ", U"", U"", U""},
    {"he", U" hebrew heb ", U"", U"", U""},
    {"hi", U" hindi hin ", U"", U"", U""},
    {"ja", U" japanese jpn ", U"", U"", U""},
    {"ko", U" korean kor ", U"", U"", U""},
    {"no", U" norwegian nor nob norsk bokmål ", U"", U"", U""},
    {"th", U" thai tha ", U"", U"", U""},
    {"tr", U" turkish tur türkçe ", U"", U"", U""},
    {"vi", U" vietnamese vie ", U"", U"", U""},
    {"zh", U" chinese mandarin zho chi ", U"", U"", U""},
};

// Its dictionary has many more keys, which work only after fine-tuning. A fine-tuned model inherits the dictionary and
// the vocabulary, so only the name tells the two apart.
constexpr std::string_view kNemotronNames[] = {"nvidia/nemotron-3.5-asr-streaming-0.6b",
                                               "nemotron-3.5-asr-streaming-0.6b",
                                               "nemotron-3.5-asr-streaming-0.6b.nemo"};
constexpr std::string_view kNemotronLocales =
    " ar-AR bg-BG cs-CZ da-DK de-DE en-GB en-US es-ES es-US et-EE fi-FI fr-CA fr-FR hi-IN hr-HR hu-HU"
    " it-IT ja-JP ko-KR nb-NO nl-NL pl-PL pt-BR pt-PT ro-RO ru-RU sk-SK sv-SE tr-TR uk-UA vi-VN zh-CN ";

// Digits, spaces, currency signs and other symbols belong to every language.
bool is_letter(char32_t folded) {
  const bool is_symbol = folded == U'×' || folded == U'÷' || (folded >= 0x2000 && folded < 0x2C00);
  return (folded >= 'a' && folded <= 'z') || (folded >= 0xC0 && !is_symbol);
}

// "pl-PL" becomes "pl pl".
std::u32string simplified(const std::string& spelling) {
  std::u32string text = fold(decode_utf8(spelling).value_or(U"?"));
  text.erase(text.find_last_not_of(' ') + 1);
  return text.erase(0, text.find_first_not_of(' '));
}

std::u32string first_word(const std::u32string& text) { return text.substr(0, text.find(' ')); }

bool is_published_nemotron(const Model& model) {
  const std::u32string name = simplified(model.file.text("general.name", ""));
  return std::any_of(std::begin(kNemotronNames), std::end(kNemotronNames),
                     [&](std::string_view known) { return simplified(std::string(known)) == name; });
}

// The offered language that a key stands for. The dictionary says which locale a bare code means.
std::string offered_for(const Model& model, const std::vector<std::string>& offered, const std::u32string& plain) {
  for (const std::string& key : offered) {
    if (simplified(key) == plain) return key;
  }
  if (!model.prompt) return "";
  for (const auto& [alias, index] : model.prompt->indices()) {
    if (simplified(alias) != plain) continue;
    for (const std::string& key : offered) {
      if (model.prompt->index_of(key) == index) return key;
    }
  }
  return "";
}

}  // namespace

std::vector<std::string> languages_of(const Model& model) {
  std::vector<std::string> codes;
  if (model.prompt) {
    const bool is_nemotron = is_published_nemotron(model);
    for (const auto& [key, index] : model.prompt->indices()) {
      const bool works = !is_nemotron || kNemotronLocales.find(" " + key + " ") != std::string_view::npos;
      if (key != "auto" && works) codes.push_back(key);
    }
    // So that a bare code finds the locale that the dictionary puts first.
    std::stable_sort(codes.begin(), codes.end(), [&](const std::string& a, const std::string& b) {
      return model.prompt->indices().at(a) < model.prompt->indices().at(b);
    });
    return codes;
  }
  const auto can_spell = [&](std::u32string_view letters) {
    return letters.find_first_not_of(model.characters) == std::u32string_view::npos;
  };
  for (const Language& language : kLanguages) {
    if (language.script.empty() || !can_spell(language.letters)) continue;
    // A small vocabulary may lack a rare letter of its script.
    const auto known = std::count_if(language.script.begin(), language.script.end(),
                                     [&](const char32_t& letter) { return can_spell({&letter, 1}); });
    if (4 * static_cast<size_t>(known) > language.script.size()) codes.emplace_back(language.code);
  }
  return codes;
}

std::string find_language(const Model& model, const std::string& spelling) {
  const std::u32string wanted = simplified(spelling);
  if (spelling.empty() || wanted == U"auto") return "";
  std::u32string code = first_word(wanted);
  for (const Language& language : kLanguages) {
    if (language.names.find(U" " + code + U" ") != std::u32string_view::npos)
      code = simplified(std::string(language.code));
  }
  const std::vector<std::string> offered = languages_of(model);
  // Written Norwegian is mostly Bokmål, and that is the prompt that models are trained with.
  const auto is_bokmal = [](const std::string& key) { return first_word(simplified(key)) == U"nb"; };
  if (code == U"no" && std::any_of(offered.begin(), offered.end(), is_bokmal)) code = U"nb";
  for (const std::u32string& plain : {wanted == U"no" ? code : wanted, code}) {
    if (std::string key = offered_for(model, offered, plain); !key.empty()) return key;
  }
  for (const std::string& key : offered) {
    if (first_word(simplified(key)) == code) return key;
  }
  std::string list;
  for (const std::string& key : offered) list += concat(list.empty() ? "" : ", ", key);
  throw OptionError("this model has no language '", spelling, "'; it has: ", list.empty() ? "none to choose" : list);
}

std::vector<int> foreign_tokens(const Model& model, const std::string& code) {
  std::u32string alphabet;
  for (const Language& language : kLanguages) {
    if (language.code == code) alphabet.append(language.script).append(language.letters).append(language.loans);
  }
  std::vector<int> tokens;
  for (int id = 0; id < static_cast<int>(model.vocabulary.size()); ++id) {
    const std::u32string& text = model.vocabulary[id].folded;
    const auto is_foreign = [&](char32_t folded) {
      return is_letter(folded) && alphabet.find(folded) == std::u32string::npos;
    };
    if (std::any_of(text.begin(), text.end(), is_foreign)) tokens.push_back(id);
  }
  return tokens;
}

}  // namespace parakeet
