// Encodes a text, runs a recipe, and prints the first batch of its dataset.

#include <tokenmill/loader/loader.h>
#include <tokenmill/pipeline/prepare.h>
#include <tokenmill/tokenizer/tokenizer.h>

#include <exception>
#include <iostream>

namespace {

void print_ids(const auto& ids) {
  for (const auto id : ids) std::cout << id << ' ';
  std::cout << '\n';
}

}  // namespace

int main(int argument_count, char** arguments) {
  if (argument_count < 3) {
    std::cerr << "usage: first_batch TOKENIZER RECIPE.yaml [key.path=value ...]\n";
    return 2;
  }
  try {
    print_ids(tokenmill::Tokenizer::from_file(arguments[1]).encode_ids("The mill turns."));

    const auto recipe =
        tokenmill::Recipe::from_file(arguments[2], {arguments + 3, arguments + argument_count});
    const tokenmill::Loader loader({tokenmill::prepare(recipe)}, {.length = 16, .batch_size = 2});
    const auto batch = loader.steps().batch(0);
    print_ids((*batch)["input_ids"].elements<std::int64_t>());
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
