# The inputs. Paths are relative to this file.
sources:

  # A few short texts about a mill.
  mill:

    # Files, directories or globs.
    paths: [corpus.jsonl]

# What is stored for each row.
fields:

  # The documents, as token ids.
  text:

    # A string that a tokenizer encodes.
    type: text

    # The directory of a small tokenizer that was trained on this corpus.
    tokenizer: .

# Rows to hold out.
validation:

  # The fraction of the rows to hold out.
  fraction: 0.2

# Where the dataset is written.
output:

  # The dataset's directory.
  path: ../../build/demo
