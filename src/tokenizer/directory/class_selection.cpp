#include "tokenizer/directory/class_selection.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace tokenmill {
namespace {

// The model types that transformers 5.27 registers for a tokenizer class.
struct Registration {
  // Empty for the generic class, which uses the pipeline in the tokenizer file unchanged.
  std::string_view class_name;
  // Whether the registered class takes precedence over the one that the model's files declare.
  bool overrides_declared_class;
  // Separated by spaces.
  std::string_view model_types;
};

constexpr std::array<Registration, 15> kRegistrations{{
    {"", true,
     "EvollaModel arctic aria beam bigbird_pegasus canary chatlm cohere_asr ernie4_5 "
     "ernie4_5_moe flex_olmo fuyu glm glm4 glm4_moe glm4_moe_lite glm4v glm4v_moe glm_image "
     "glmasr got_ocr2 gpt_bigcode gradium_phonon_tts granite granitemoe granitemoehybrid "
     "granitemoeshared h2ovl_chat hyperclovax hyperclovax_vlm internlm2 internlm3 iquestcoder "
     "jamba kimi_k25 kimi_linear kosmos-2 llava llava_next mimo_v2_flash minicpm3 minicpm_ocr "
     "minicpmv minicpmv4_6 minicpmv4_7 minimax_m2 ministral ministral3 mistral mistral3 "
     "mistral_large4 mixtral modernbert modernbert-decoder molmo molmo2 nemo_speechlm nemotron "
     "nvfp4 nystromformer olmo2 olmo3 olmo_hybrid omniasr opencua openvla paddleocr_vl "
     "pegasus_x persimmon phi3 phi3_v phimoe pix2struct pixtral pocket_tts siglip2 smolvlm "
     "stablelm step3_vl umt5 vipllava voxtral voxtral_realtime xlm-roberta-xl"},
    {"BertTokenizer", false,
     "align bark bert blip bros chinese_clip convbert distilbert electra ernie flava git "
     "grounding-dino layoutlm megatron-bert mm-grounding-dino nezha nomic_bert qdqbert realm "
     "retribert squeezebert tvp vilt visual_bert"},
    {"CodeLlamaTokenizer", false, "code_llama"},
    {"CohereTokenizer", false, "aya_vision cohere cohere2"},
    {"GPT2Tokenizer", false,
     "blip-2 codegen dbrx emu3 gpt2 gpt_neo gptj instructblip instructblipvideo jais2 opt phi "
     "starcoder2"},
    {"GPT2Tokenizer", true, "hyperclovax_vision_v2"},
    {"GPTNeoXTokenizer", false, "falcon_mamba gpt_neox mamba mamba2 mpt olmo olmoe rwkv xlstm"},
    {"GemmaTokenizer", false,
     "diffusion_gemma gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma "
     "shieldgemma2 t5gemma zaya"},
    {"LlamaTokenizer", false, "idefics idefics2"},
    {"Qwen2Tokenizer", false,
     "audioflamingo3 colqwen2 cosmos3_omni dots3_note fun_asr_nano hunyuan_vl internvl "
     "lighton_ocr llava_onevision1_5 moss_transcribe_diarize ovis2 qianfan_ocr qwen2_5_omni "
     "qwen2_5_vl qwen2_audio qwen2_moe qwen2_vl qwen3 qwen3_asr qwen3_moe qwen3_next "
     "qwen3_omni_moe qwen3_vl qwen3_vl_moe vibevoice"},
    {"Qwen2Tokenizer", true, "qwen2"},
    {"Qwen3_5Tokenizer", false, "qwen3_5_text qwen4 qwen4_moe qwen4_moe_text qwen4_text"},
    {"Qwen3_5Tokenizer", true, "qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen4_exp"},
    {"RobertaTokenizer", false,
     "bart bridgetower clap data2vec-text ibert lilt longformer mega mra roberta "
     "roberta-prelayernorm"},
    {"T5Tokenizer", false, "mt5 musicgen musicgen_melody switch_transformers t5"},
}};

// config.json is a common name, so the file may be unrelated to the model and have any shape.
std::string_view get_string(Json config, std::string_view key) {
  const auto value = config.is_object() ? config.find(key) : std::nullopt;
  return value && value->is_string() ? value->string() : "";
}

bool contains_word(std::string_view words, std::string_view word) {
  return std::ranges::any_of(std::views::split(words, ' '),
                             [&](auto candidate) { return std::string_view(candidate) == word; });
}

// Returns whether "auto_map" names a tokenizer class in the model's own Python code.
bool has_remote_code(Json tokenizer_config) {
  const auto auto_map = tokenizer_config.find("auto_map");
  return auto_map && (!auto_map->is_object() || auto_map->find("AutoTokenizer"));
}

}  // namespace

std::string_view select_class_name(Json tokenizer_config, Json model_config) {
  std::string_view declared = get_string(tokenizer_config, "tokenizer_class");
  if (declared.empty()) declared = get_string(model_config, "tokenizer_class");
  constexpr std::string_view kSuffix = "Fast";
  if (declared.ends_with(kSuffix)) declared.remove_suffix(kSuffix.size());

  const std::string_view model_type = get_string(model_config, "model_type");
  for (const Registration& registration : kRegistrations) {
    if (!contains_word(registration.model_types, model_type)) continue;
    const bool overrides =
        registration.overrides_declared_class && !has_remote_code(tokenizer_config);
    if (declared.empty() || overrides) return registration.class_name;
  }
  return declared;
}

bool is_mistral_saved_by_transformers_4(Json model_config) {
  const std::string_view version = get_string(model_config, "transformers_version");
  return (version.empty() || version.starts_with("4.")) &&
         contains_word("ministral mistral mistral3 pixtral voxtral",
                       get_string(model_config, "model_type"));
}

}  // namespace tokenmill
