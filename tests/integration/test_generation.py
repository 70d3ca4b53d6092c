"""Text generation with a real model, in the environment that has torch."""

from support import run_consumer

GENERATE_SCRIPT = """
import json, sys, tokenmill, transformers

name = "HuggingFaceTB/SmolLM2-135M-Instruct"
model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
chats = [[{"role": "user", "content": text}] for text in ("What does a mill do?", "Count to ten.")]

def generate():
    inputs = tokenizer.apply_chat_template(
        chats, add_generation_prompt=True, padding=True, return_tensors="pt"
    )
    ids = model.generate(
        **inputs, max_new_tokens=16, do_sample=False, stop_strings=["."], tokenizer=tokenizer
    )
    return tokenizer.batch_decode(ids[:, inputs.input_ids.shape[1]:], skip_special_tokens=True)

before = generate()
tokenmill.accelerate(tokenizer)
print(json.dumps([before, generate(), type(tokenizer.backend_tokenizer).__module__]))
"""


def test_accelerate_preserves_generated_text():
    before, after, backend_module = run_consumer(GENERATE_SCRIPT)
    assert backend_module.startswith("tokenmill")
    assert all(before)
    assert after == before
